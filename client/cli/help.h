#pragma once

namespace warpstring::cli {

// What --help prints around a command's options.
struct Help {
  const char* summary;
  const char* usage;
  const char* footer;
};

inline constexpr Help kMainHelp = {
    .summary = "Search, redact, transform and hash lines of text on a Warpstring server.",
    .usage = "warpstring [OPTIONS] SUBCOMMAND ...",
    .footer = R"(Examples:
  warpstring search -F -n -f words.txt server.log
  warpstring replace -e 'https?://\S+' --with '[URL]' server.log
  warpstring transform --step upper=ascii notes.txt
  warpstring search --help

The work is done by a server. To start one, run warpstring-server.)",
};

inline constexpr Help kTransformHelp = {
    .summary = "Apply steps to each line",
    .usage = "warpstring transform --step STEP... [OPTIONS] [FILE]...",
    .footer = R"(Steps:
  upper=ascii, lower=ascii     change the case of A-Z and a-z
  add-bytes=N                  add N to each byte, modulo 256
  translate=FROM,TO            map bytes as tr does: translate=a-c,x-z
  encode=hex                   write two digits for each byte
  decode=hex[,keep-invalid]    read them; a bad line is an error, or is kept
  shift-bits=N, rotate-bits=N  towards the line's end if N is positive
  move-bits=START,COUNT,DELTA  copy COUNT bits from START to START + DELTA

Example:
  echo string0 | warpstring transform --step add-bytes=1 --step upper=ascii)",
};

inline constexpr Help kSearchHelp = {
    .summary = "Print lines that match a pattern, as grep does",
    .usage =
        "warpstring search [OPTIONS] (PATTERN | -e PATTERN... | -f FILE...) [FILE]...\n"
        "       warpstring search --set NAME [OPTIONS] [FILE]...",
    .footer = R"(Patterns are regexes in RE2's syntax, or plain text with -F.
Exit status: 0 if a line was selected, 1 if none was, 2 on error.

Examples:
  warpstring search -in 'timeout|refused' server.log
  warpstring search -ro '\b\d{3}-\d{2}-\d{4}\b' logs/
  warpstring search --set secrets -o server.log
  tail -f server.log | warpstring search -F -f words.txt)",
};

inline constexpr Help kReplaceHelp = {
    .summary = "Replace or mask every match in each line",
    .usage =
        "warpstring replace [OPTIONS] (-e PATTERN... | -f FILE...) (--with TEXT... | --mask C)\n"
        "                          [FILE]...",
    .footer = R"(Patterns are regexes in RE2's syntax, or plain text with -F.
A line that is not UTF-8 is matched as bytes. Where that could miss a match, the run ends before
that line with exit status 2.

Examples:
  warpstring replace -Fiw -f names.txt --with '[NAME]' notes.txt
  echo 'pin 1290' | warpstring replace -e '\d+' --mask '#')",
};

inline constexpr Help kHashHelp = {
    .summary = "Print each line's hash in hexadecimal",
    .usage = "warpstring hash [OPTIONS] [FILE]...",
    .footer = R"(Example:
  warpstring hash --algorithm murmur3-32 --seed 42 keys.txt)",
};

inline constexpr Help kWindowsHelp = {
    .summary = "Print the Rabin-Karp hash of every window of each line",
    .usage = "warpstring windows --window-bytes N [OPTIONS] [FILE]...",
    .footer = R"(Example:
  echo abcd | warpstring windows --window-bytes 3 --base 256 --modulus 101)",
};

inline constexpr Help kInfoHelp = {
    .summary = "Show the server's version, transport, devices, limits and pattern sets",
    .usage = "warpstring info [OPTIONS]",
    .footer = R"(Example:
  warpstring info --server 127.0.0.1:50051 --json)",
};

inline constexpr Help kHealthHelp = {
    .summary = "Ask whether the server is serving",
    .usage = "warpstring health [OPTIONS]",
    .footer = R"(Exit status: 0 if it is serving, 1 if it is not, 2 on error.

Example:
  warpstring health --timeout 2 && echo ready)",
};

}  // namespace warpstring::cli
