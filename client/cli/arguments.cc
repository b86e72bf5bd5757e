#include "client/cli/arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "client/cli/argument_rules.h"
#include "client/cli/help.h"

namespace warpstring::cli {
namespace {

// CLI11 gives some words a meaning of its own: it unpacks "[a,b]", drops "{}" and "%%", ends a
// subcommand at "++", and takes the next word after "--regexp=". Any of them may be a pattern. No
// word of a command line holds a NUL, so one at the end hides them and is safe to take off again.
std::string Shield(const std::string& word) {
  const bool plain = !word.empty() && (absl::ascii_isalnum(word.back()) || word.back() == '-');
  return plain ? word : word + '\0';
}

std::string Unshield(std::string word) {
  if (word.ends_with('\0')) word.pop_back();
  return word;
}

// Newer versions of CLI11 reflow a footer, which would break up its tables and examples.
class HelpFormatter : public CLI::Formatter {
 public:
  explicit HelpFormatter(const Help& help) : help_(help) {}

  std::string make_usage(const CLI::App* /*app*/, std::string /*name*/) const override {
    return std::string("Usage: ") + help_.usage + "\n";
  }

  std::string make_help(const CLI::App* app, std::string name,
                        CLI::AppFormatMode mode) const override {
    const std::string help = CLI::Formatter::make_help(app, std::move(name), mode);
    return help.substr(0, help.find_last_not_of('\n') + 1) + "\n\n" + help_.footer + "\n";
  }

 private:
  Help help_;
};

// An option whose last value counts.
template <typename String>
CLI::Option* AddValue(CLI::App& app, const std::string& name, const std::string& value_name,
                      String& value, const std::string& help) {
  const auto store = [&value](const std::string& word) { value = Unshield(word); };
  return app.add_option_function<std::string>(name, store, help)
      ->type_name(value_name)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

CLI::Option* AddList(CLI::App& app, const std::string& name, std::vector<std::string>& values,
                     const std::string& help) {
  const auto store = [&values](const std::vector<std::string>& words) {
    for (const std::string& word : words) values.push_back(Unshield(word));
  };
  return app.add_option_function<std::vector<std::string>>(name, store, help)->type_name("");
}

// An option that may repeat, with one value each time.
CLI::Option* AddRepeated(CLI::App& app, const std::string& name, const std::string& value_name,
                         std::vector<std::string>& values, const std::string& help) {
  return AddList(app, name, values, help)->type_name(value_name)->allow_extra_args(false);
}

void AddAccessOptions(CLI::App& app, AccessFlags& flags) {
  const auto add = [&app](const char* name, const char* value_name,
                          std::optional<std::string>& value, const char* help) {
    AddValue(app, name, value_name, value, help)->group("Access");
  };
  app.add_flag_callback(
         "--tls", [&flags] { flags.tls = true; }, "Use TLS; each --tls-* implies it")
      ->disable_flag_override()
      ->group("Access");
  add("--tls-ca", "FILE", flags.tls_ca, "The CAs to trust (default: the system's)");
  add("--tls-cert", "FILE", flags.tls_cert, "This client's certificate");
  add("--tls-key", "FILE", flags.tls_key, "Its private key");
  add("--tls-server-name", "NAME", flags.tls_server_name,
      "The name in the server's certificate (default: its host)");
  add("--token-file", "FILE", flags.token_file,
      "A file with a bearer token (default: the token in $WARPSTRING_TOKEN)");
}

void AddCommonOptions(CLI::App& app, Arguments& arguments) {
  AddValue(app, "--server", "ADDRESS", arguments.server,
           "host:port or unix:PATH, or a list with commas (default: $WARPSTRING_SERVER, or "
           "127.0.0.1:50051)");
  AddValue(app, "--timeout", "TIME", arguments.timeout,
           "Limit for each call: seconds, or 500ms, or 0 for none (default: 60)");
  AddValue(app, "--shm-socket", "PATH", arguments.shm_socket,
           "The server's socket for shared memory (default: $WARPSTRING_SHM_SOCKET, or ask a local "
           "server)");
  app.add_flag_callback(
         "--no-shm", [&arguments] { arguments.no_shm = true; }, "Never use shared memory")
      ->disable_flag_override();
  app.add_flag_callback("--json", [&arguments] { arguments.json = true; }, "Write JSON Lines");
  AddAccessOptions(app, arguments.access);
}

CLI::App& AddCommand(CLI::App& app, Command command, const std::string& name, const Help& help,
                     Arguments& arguments) {
  CLI::App& subcommand = *app.add_subcommand(name, help.summary);
  subcommand.formatter(std::make_shared<HelpFormatter>(help));
  subcommand.set_help_flag(command == Command::kSearch ? "--help" : "-h,--help", "Show this help");
  subcommand.callback([&arguments, command] { arguments.command = command; });
  AddCommonOptions(subcommand, arguments);
  return subcommand;
}

void AddSteps(CLI::App& app, Arguments& arguments) {
  AddRepeated(app, "--step", "STEP", arguments.steps,
              "Change each line first; may repeat (see warpstring transform --help)");
}

void AddFiles(CLI::App& app, Arguments& arguments) {
  FileFlags& flags = arguments.file_flags;
  for (const FileFlag& flag : kFileFlags) {
    CLI::Option* option =
        flag.value != nullptr
            ? AddValue(app, flag.name, flag.value_name, flags.*flag.value, flag.help)
            : app.add_flag(flag.name, flags.*flag.is_on, flag.help);
    option->group("Files");
  }
  // Were the last to win, the other columns would quietly stay unredacted.
  app.get_option("--column")->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  AddValue(app, "--output", "FILE", arguments.output,
           "Write to a file that appears once it is complete; it may be the input, or end in .gz "
           "or .zst")
      ->group("Files");
  app.add_flag("--no-progress", arguments.no_progress, "Show no progress on a terminal")
      ->group("Files");
  AddList(app, "FILE", arguments.files, "Files to read; none or - is standard input");
  // CLI11 leaves a subcommand at "--" unless a positional is still empty, as this one always is.
  app.add_option("UNUSED")->group("");
}

void AddTransform(CLI::App& app, Arguments& arguments) {
  CLI::App& transform =
      AddCommand(app, Command::kTransform, "transform", kTransformHelp, arguments);
  AddRepeated(transform, "--step", "STEP", arguments.steps, "One of the steps below; may repeat")
      ->required();
  AddFiles(transform, arguments);
}

void AddPatterns(CLI::App& app, Arguments& arguments) {
  MatchFlags& flags = arguments.match;
  CLI::Option* fixed =
      app.add_flag("-F,--fixed-strings", flags.fixed_strings, "Patterns are plain text");
  app.add_flag("-E,--extended-regexp")
      ->description("Patterns are regexes (default)")
      ->excludes(fixed);
  AddRepeated(app, "-e,--regexp", "PATTERN", arguments.patterns, "A pattern; may repeat");
  AddRepeated(app, "-f,--file", "FILE", arguments.pattern_files,
              "A file with a pattern on each line; may repeat");
  app.add_flag("-i,--ignore-case", flags.ignore_case, "Ignore case, in all of Unicode");
  app.add_flag("-w,--word-regexp", flags.whole_word, "Match only whole words");
  app.add_flag("--binary", flags.binary, "Match every line as bytes, not as UTF-8");
}

void AddSetName(CLI::App& app, Arguments& arguments) {
  AddValue(app, "--set", "NAME", arguments.set_name,
           "A pattern set on the server; warpstring info lists them");
}

CLI::App& AddSearch(CLI::App& app, Arguments& arguments) {
  CLI::App& search = AddCommand(app, Command::kSearch, "search", kSearchHelp, arguments);
  SearchFlags& flags = arguments.search;
  AddPatterns(search, arguments);
  AddSetName(search, arguments);
  search.add_flag("-v,--invert-match", flags.invert, "Select the lines that hold no match");
  search.add_flag("-c,--count", flags.count, "Print each file's number of selected lines");
  search.add_flag("-o,--only-matching", flags.only_matching, "Print each match, not its line");
  search.add_flag("-n,--line-number", flags.line_number, "Print line numbers");
  search.add_flag("-b,--byte-offset", flags.byte_offset, "Print byte offsets in the file");
  search.add_flag("-l,--files-with-matches", flags.files_with_matches,
                  "Print the names of files with a selected line");
  search.add_flag("-q,--quiet,--silent", flags.quiet, "Print nothing; stop at a selected line");
  search.add_flag("-H,--with-filename")
      ->description("Print file names (default with several files)");
  search.add_flag("-h,--no-filename")->description("Do not print file names");
  search.add_flag("-r,--recursive", flags.recursive, "Read the files below each folder");
  search.add_flag("--color{auto},--colour{auto}", arguments.color,
                  "--color=WHEN: auto (default), always or never");
  search.add_flag("--cpu-patterns", flags.cpu_patterns,
                  "Read no input; list the regexes that only run on the CPU, and why");
  AddSteps(search, arguments);
  AddFiles(search, arguments);
  return search;
}

void AddReplace(CLI::App& app, Arguments& arguments) {
  CLI::App& replace = AddCommand(app, Command::kReplace, "replace", kReplaceHelp, arguments);
  AddPatterns(replace, arguments);
  AddSetName(replace, arguments);
  AddRepeated(replace, "--with", "TEXT", arguments.replacements,
              "What takes a match's place: one for all patterns, or one for each");
  AddValue(replace, "--mask", "C", arguments.mask, "Write this for each character of a match")
      ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  AddRepeated(replace, "--rewrite", "T", arguments.rewrites,
              R"(Like --with, but \0 is the match and \1 to \9 are its groups)");
  CLI::Option* key = AddValue(replace, "--key-file", "FILE", arguments.key_file,
                              "Write a pseudonym: the match's HMAC-SHA256 under this key");
  key->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  AddRepeated(replace, "--prefix", "TEXT", arguments.prefixes,
              "What starts a pseudonym: one for all patterns, or one for each")
      ->needs(key);
  AddValue(replace, "--hex-digits", "N", arguments.hex_digits,
           "A pseudonym's digits, from 1 to 64 (default: 16)")
      ->needs(key);
  AddRepeated(replace, "--group", "N", arguments.groups,
              "Replace only this capture group: one for all patterns, or one for each");
  AddSteps(replace, arguments);
  AddFiles(replace, arguments);
}

void AddExtract(CLI::App& app, Arguments& arguments) {
  CLI::App& extract = AddCommand(app, Command::kExtract, "extract", kExtractHelp, arguments);
  AddPatterns(extract, arguments);
  for (const char* name : {"-F", "-E"}) extract.remove_option(extract.get_option(name));
  AddSetName(extract, arguments);
  extract.get_option("--json")->description("Also give each line's file, number and pattern");
  AddSteps(extract, arguments);
  AddFiles(extract, arguments);
}

void AddHash(CLI::App& app, Arguments& arguments) {
  CLI::App& hash = AddCommand(app, Command::kHash, "hash", kHashHelp, arguments);
  AddValue(hash, "--algorithm", "NAME", arguments.algorithm,
           "One of those below (default: xxh3-64)");
  AddValue(hash, "--seed", "N", arguments.seed,
           "Decimal, or hexadecimal after 0x (default: 0, or Spark's 42)");
  AddValue(hash, "--key-file", "FILE", arguments.key_file, "A file with the key for hmac-sha256");
  AddSteps(hash, arguments);
  AddFiles(hash, arguments);
}

void AddWindows(CLI::App& app, Arguments& arguments) {
  CLI::App& windows = AddCommand(app, Command::kWindows, "windows", kWindowsHelp, arguments);
  AddValue(windows, "--window-bytes", "N", arguments.window_bytes, "A window's size")->required();
  CLI::Option* dna = windows.add_flag("--dna", arguments.dna, "Hash k-mers as sourmash does");
  AddValue(windows, "--seed", "N", arguments.seed, "For --dna (default: 42)")->needs(dna);
  AddValue(windows, "--base", "N", arguments.base, "The polynomial's base (default: 257)")
      ->excludes(dna);
  AddValue(windows, "--modulus", "N", arguments.modulus, "From 2 to 2^63 (default: 2^61 - 1)")
      ->excludes(dna);
  CLI::Option* span = AddValue(windows, "--minimizer-span", "N", arguments.minimizer_span,
                               "Keep the least hash of every N adjacent windows");
  AddValue(windows, "--scaled", "N", arguments.scaled, "Keep the hashes up to 2^64 / N")
      ->excludes(span);
  AddSteps(windows, arguments);
  AddFiles(windows, arguments);
}

void AddSketch(CLI::App& app, Arguments& arguments) {
  CLI::App& sketch = AddCommand(app, Command::kSketch, "sketch", kSketchHelp, arguments);
  SketchFlags& flags = arguments.sketch;
  AddRepeated(sketch, "-k,--ksize", "N", flags.ksizes,
              "Bases in a k-mer; may repeat (default: 31)");
  AddValue(sketch, "--scaled", "N", arguments.scaled, "Keep one k-mer in N (default: 1000)");
  AddValue(sketch, "--seed", "N", arguments.seed, "Of the hash function (default: 42)");
  sketch.add_flag("--abundance", flags.abundance, "Also count how often each k-mer occurs");
  CLI::Option* name =
      AddValue(sketch, "--name", "NAME", flags.name, "One signature for all files, with this name");
  CLI::Option* from_first = sketch.add_flag("--name-from-first", flags.name_from_first,
                                            "Name each file's signature after its first record");
  from_first->excludes(name);
  sketch.add_flag("--singleton", flags.singleton, "One signature for each record")
      ->excludes(name)
      ->excludes(from_first);
  AddFiles(sketch, arguments);
}

void AddShingles(CLI::App& app, Arguments& arguments) {
  AddValue(app, "--shingle-size", "N", arguments.shingles.size,
           "Characters in a shingle (default: 24), or words (default: 5)");
  app.add_flag("--words", arguments.shingles.words, "Make shingles of words");
  AddValue(app, "--seed", "N", arguments.seed, "Picks the hash functions (default: 42)");
}

void AddMinHash(CLI::App& app, Arguments& arguments) {
  CLI::App& minhash = AddCommand(app, Command::kMinHash, "minhash", kMinHashHelp, arguments);
  AddShingles(minhash, arguments);
  AddValue(minhash, "--hash-count", "N", arguments.hash_count,
           "Values in a signature (default: 260)");
  AddValue(minhash, "--band-size", "N", arguments.band_size,
           "Print one hash for each N values instead; N must divide their count");
  AddSteps(minhash, arguments);
  AddFiles(minhash, arguments);
}

void AddDedup(CLI::App& app, Arguments& arguments) {
  CLI::App& dedup = AddCommand(app, Command::kDedup, "dedup", kDedupHelp, arguments);
  AddValue(dedup, "--threshold", "J", arguments.threshold,
           "The Jaccard similarity that makes a duplicate, from 0.25 to 1 (default: 0.8)");
  dedup.add_flag("--clusters", arguments.clusters,
                 "Print the numbers of each kept line and its duplicates instead");
  AddShingles(dedup, arguments);
  AddSteps(dedup, arguments);
  AddFiles(dedup, arguments);
}

void AddNearest(CLI::App& app, Arguments& arguments) {
  CLI::App& nearest = AddCommand(app, Command::kNearest, "nearest", kNearestHelp, arguments);
  AddValue(nearest, "--candidates", "FILE", arguments.candidates,
           "A file with a candidate on each line")
      ->required();
  AddValue(nearest, "--top-k", "N", arguments.top_k, "Candidates for each line (default: 1)");
  AddValue(nearest, "--max-distance", "N", arguments.max_distance,
           "Leave out candidates that are more edits away");
  AddSteps(nearest, arguments);
  AddFiles(nearest, arguments);
}

// Each operation keeps its own options, less those that only shape its output.
void AddBench(CLI::App& app, Arguments& arguments, bench::Flags& flags) {
  constexpr Help kHelp = {bench::kSummary, bench::kUsage, bench::kFooter};
  CLI::App& parent = AddCommand(app, Command::kHelp, "bench", kHelp, arguments);
  parent.callback([&arguments, &flags] { arguments.bench = flags; });
  parent.require_subcommand(1);
  CLI::App& search = AddSearch(parent, arguments);
  for (const char* name :
       {"-v", "-c", "-o", "-n", "-b", "-l", "-q", "-H", "-h", "-r", "--color", "--cpu-patterns"}) {
    search.remove_option(search.get_option(name));
  }
  AddReplace(parent, arguments);
  AddExtract(parent, arguments);
  AddTransform(parent, arguments);
  AddHash(parent, arguments);
  AddWindows(parent, arguments);
  AddMinHash(parent, arguments);
  AddNearest(parent, arguments);
  std::vector<CLI::App*> apps = parent.get_subcommands([](CLI::App*) { return true; });
  apps.push_back(&parent);
  for (CLI::App* each : apps) {
    each->formatter(parent.get_formatter())
        ->description(each == &parent ? bench::kSummary
                                      : "Measure `warpstring " + each->get_name() + "`");
    for (const bench::Flag& flag : bench::kFlags) {
      AddValue(*each, flag.name, flag.value_name, flags.*flag.value, flag.help)->group("Load");
    }
  }
}

// An option's value is left out, as it may be a secret.
std::string Unknown(const std::string& word) {
  const std::string name = word.starts_with("--") ? word.substr(0, word.find('=')) : word;
  const char* advice = "";
  if (name == "--token") advice = ": use WARPSTRING_TOKEN or --token-file";
  if (name == "--key") advice = ": use --key-file";
  return "unknown argument '" + name + "'" + advice;
}

absl::Status UsageError(const CLI::App& app, const std::string& cause) {
  const auto given = app.get_subcommands();
  const std::string command = given.empty() ? "" : given.front()->get_name() + " ";
  return absl::InvalidArgumentError(cause + "; see `warpstring " + command + "--help`");
}

}  // namespace

absl::StatusOr<Arguments> ParseArguments(const std::vector<std::string>& words) {
  Arguments arguments;
  if (const char* server = std::getenv("WARPSTRING_SERVER")) arguments.server = server;

  CLI::App app(kMainHelp.summary, "warpstring");
  app.formatter(std::make_shared<HelpFormatter>(kMainHelp));
  app.set_help_flag("-h,--help", "Show this help");
  app.set_version_flag("--version", "warpstring " WARPSTRING_VERSION, "Show the version");
  app.require_subcommand(0, 1);
  AddCommonOptions(app, arguments);
  AddTransform(app, arguments);
  const CLI::App& search = AddSearch(app, arguments);
  AddReplace(app, arguments);
  AddExtract(app, arguments);
  AddHash(app, arguments);
  AddWindows(app, arguments);
  AddSketch(app, arguments);
  AddMinHash(app, arguments);
  AddDedup(app, arguments);
  AddNearest(app, arguments);
  AddCommand(app, Command::kInfo, "info", kInfoHelp, arguments);
  AddCommand(app, Command::kHealth, "health", kHealthHelp, arguments);
  bench::Flags bench_flags;
  AddBench(app, arguments, bench_flags);

  std::vector<std::string> last_first(words.size());
  std::ranges::transform(words, last_first.rbegin(), Shield);
  try {
    app.parse(last_first);
  } catch (const CLI::Success& request) {
    std::ostringstream help;
    app.exit(request, help);
    return Arguments{.help = help.str()};
  } catch (const CLI::ExtrasError&) {
    return UsageError(app, Unknown(Unshield(app.remaining(true).at(0))));
  } catch (const CLI::ParseError& error) {
    return UsageError(app, error.what());
  }
  if (app.get_subcommands().empty()) return UsageError(app, "name a command");
  if (absl::Status status = ApplyArgumentRules(arguments); !status.ok()) return status;
  arguments.color = Unshield(arguments.color);
  // The last of -h and -H counts.
  for (const CLI::Option* option : search.parse_order()) {
    if (option->check_lname("with-filename")) arguments.search.with_filename = true;
    if (option->check_lname("no-filename")) arguments.search.with_filename = false;
  }
  return arguments;
}

}  // namespace warpstring::cli
