#pragma once

namespace warpstring::cli {

// What --help prints around a command's options.
struct Help {
  const char* summary;
  const char* usage;
  const char* footer;
};

inline constexpr Help kMainHelp = {
    .summary =
        "Search, redact, transform, hash and compare lines or fields on a Warpstring server.",
    .usage = "warpstring [OPTIONS] SUBCOMMAND ...",
    .footer = R"(Examples:
  warpstring search -F -n -f words.txt server.log
  warpstring replace -e 'https?://\S+' --with '[URL]' server.log
  warpstring transform --step trim --step upper notes.txt
  warpstring dedup --column text --output unique.jsonl corpus.jsonl.gz
  warpstring search --help

The work is done by a server. To start one, run warpstring-server.)",
};

inline constexpr Help kTransformHelp = {
    .summary = "Apply steps to each line",
    .usage = "warpstring transform --step STEP... [OPTIONS] [FILE]...",
    .footer = R"(Steps:
  upper, lower, casefold        change case in every script
  upper=ascii, lower=ascii      change only A-Z and a-z
  normalize[=FORM]              nfc (the default), nfd, nfkc or nfkd
  strip-accents                 remove accents and other non-spacing marks
  trim                          remove whitespace from both ends
  collapse-whitespace           trim, and put one space between words
  slice=[START]:[STOP]          keep those characters; -1 is the last
  reverse                       reverse the characters
  reverse-complement            the other strand of DNA
  encode[=ENCODING]             base64 (the default), base64url, hex or percent
  decode[=ENCODING]             a bad line is an error
  decode=ENCODING,keep-invalid  a bad line stays as it is
  add-bytes=N                   add N to each byte, modulo 256
  translate=FROM,TO             map bytes as tr does: translate=a-c,x-z
  shift-bits=N, rotate-bits=N   towards the line's end if N is positive
  move-bits=START,COUNT,DELTA   copy COUNT bits from START to START + DELTA

Examples:
  warpstring transform --step trim --step casefold --step slice=:80 titles.txt
  warpstring transform --step trim --column title --output books.csv books.csv
  echo string0 | warpstring transform --step add-bytes=1 --step upper)",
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
  warpstring search --column user.name -i '^ann' events.jsonl.gz
  tail -f server.log | warpstring search -F -f words.txt)",
};

inline constexpr Help kReplaceHelp = {
    .summary = "Replace, rewrite, mask or pseudonymise every match in each line",
    .usage =
        "warpstring replace [OPTIONS] (-e PATTERN... | -f FILE... | --set NAME)\n"
        "           (--with TEXT... | --rewrite T... | --mask C | --key-file FILE) [FILE]...",
    .footer = R"(Patterns are regexes in RE2's syntax, or plain text with -F.
A line that is not UTF-8 is matched as bytes. Where that could miss a match, the run ends before
that line with exit status 2.

Examples:
  warpstring replace -Fiw -f names.txt --with '[NAME]' notes.txt
  warpstring replace --column message -e '\S+@\S+' --with '[EMAIL]' --output chat.csv chat.csv
  warpstring replace -e '(\d+)/(\d+)/(\d{4})' --rewrite '\3-\1-\2' orders.txt
  warpstring replace -e 'user=(\w+)' --group 1 --key-file secret.key --prefix u- server.log
  echo 'pin 1290' | warpstring replace -e '\d+' --mask '#')",
};

inline constexpr Help kExtractHelp = {
    .summary = "Print the capture groups of the first regex that matches each line, as JSON Lines",
    .usage = "warpstring extract [OPTIONS] (-e PATTERN... | -f FILE... | --set NAME) [FILE]...",
    .footer = R"help(A group goes by its name, or else its number, and is null if it took no part.
Lines that no regex matches are left out.
Exit status: 0 if a line matched, 1 if none did, 2 on error.

Examples:
  warpstring extract -f browsers.txt --json user-agents.txt
  echo 'GET /a 404' | warpstring extract -e '(?P<path>/\S*) (?P<status>\d+)')help",
};

inline constexpr Help kHashHelp = {
    .summary = "Print each line's hash in hexadecimal",
    .usage = "warpstring hash [OPTIONS] [FILE]...",
    .footer = R"(Algorithms:
  xxh3-64, xxh64                           with a seed of 64 bits
  murmur3-32, murmur3-128, spark-murmur3   with a seed of 32 bits
  crc32c, md5, sha256
  hmac-sha256                              with --key-file

Examples:
  warpstring hash --algorithm murmur3-32 --seed 42 keys.txt
  warpstring hash --algorithm hmac-sha256 --key-file secret.key users.txt)",
};

inline constexpr Help kWindowsHelp = {
    .summary = "Print the Rabin-Karp or k-mer hashes of the windows of each line",
    .usage = "warpstring windows --window-bytes N [OPTIONS] [FILE]...",
    .footer = R"(Examples:
  warpstring windows --window-bytes 21 --dna --minimizer-span 11 --json reads.txt
  echo abcd | warpstring windows --window-bytes 3 --base 256 --modulus 101)",
};

inline constexpr Help kSketchHelp = {
    .summary = "Write a sourmash signature of the DNA in each FASTA or FASTQ file",
    .usage = "warpstring sketch [OPTIONS] [FILE]...",
    .footer = R"(Examples:
  warpstring sketch -k 21 -k 31 genome.fa > genome.sig
  warpstring sketch --abundance --name reads --output reads.sig reads.fq.gz)",
};

inline constexpr Help kMinHashHelp = {
    .summary = "Print each line's MinHash signature, or the hashes of its bands",
    .usage = "warpstring minhash [OPTIONS] [FILE]...",
    .footer = R"(The values are those of cuDF's minhash, with NeMo Curator's defaults.

Examples:
  warpstring minhash --band-size 13 documents.txt
  echo 'pack my box with five dozen liquor jugs' | warpstring minhash --hash-count 3)",
};

inline constexpr Help kDedupHelp = {
    .summary = "Print the lines that are not near-duplicates of an earlier one",
    .usage = "warpstring dedup [OPTIONS] [FILE]...",
    .footer =
        R"(A line is dropped if it shares enough of its shingles with a line that was kept. That share is
estimated, to within about 0.03. Lines are printed as they were read, whatever the steps.

Examples:
  warpstring dedup documents.txt > unique.txt
  warpstring dedup --column text --output unique.jsonl corpus.jsonl.gz
  warpstring dedup --words --threshold 0.7 --clusters documents.txt
  printf 'Warp\nstring\nWARP\n' | warpstring dedup --step lower=ascii)",
};

inline constexpr Help kNearestHelp = {
    .summary = "Print the candidates that are fewest edits from each line",
    .usage = "warpstring nearest --candidates FILE [OPTIONS] [FILE]...",
    .footer =
        R"(Prints the line, the candidate and their Levenshtein distance, with tabs between them. Steps apply
to the candidates too.

Example:
  echo recieve | warpstring nearest --candidates words.txt --top-k 3 --max-distance 2)",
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
