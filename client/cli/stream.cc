#include "client/cli/stream.h"

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>
#include <tuple>
#include <utility>

#include "client/cli/file_walker.h"
#include "client/cli/process_chunk.h"

namespace warpstring::cli {
namespace {

// No more is read while a chunk this large is at work, so that giant lines do not pile up.
constexpr size_t kGiantChunkBytes = size_t{16} << 20;

// A file that is being read or still has chunks at work.
struct InputFile {
  InputFile(const FileWalker::File& file, const StreamOptions& options, const std::stop_token& run)
      : name(file.name),
        reader(file.status.ok()
                   ? ChunkReader::Open(file.path, file.name, options.limits, options.input)
                   : file.status),
        skip_with_run(run, [this] { skip.request_stop(); }) {}

  std::string name;
  absl::StatusOr<ChunkReader> reader;
  std::stop_source skip;  // Ends its reading and its calls, and drops their results.
  std::stop_callback<std::function<void()>> skip_with_run;

  // Only the worker whose turn it is touches these.
  bool has_warned_of_records = false;
  bool has_warned_of_results = false;
};

// A chunk, or else the end of a file.
struct Task {
  int64_t turn = 0;
  std::shared_ptr<InputFile> file;
  Chunk chunk;
  absl::Status status;
  std::optional<ChunkReader::Extent> unread;
  FilePosition position;

  void Fill(const absl::StatusOr<Chunk>& read) {
    status = read.status();
    chunk = read.value_or(Chunk());
  }
};

// Each worker reads a chunk, calls the server, and waits for its turn to write. There is no queue,
// so the workers' buffers are all the memory there is. They read a regular file side by side.
class Stream {
 public:
  Stream(const std::vector<std::string>& paths, const StreamOptions& options, RowCommand& command,
         Output& output)
      : options_(options),
        command_(command),
        output_(output),
        walker_(paths, command.ReadsFolders()) {}

  absl::StatusOr<int> Run() {
    std::vector<std::thread> workers(options_.calls_in_flight);
    for (std::thread& worker : workers) worker = std::thread([this] { Work(); });
    for (std::thread& worker : workers) worker.join();
    if (!error_.ok()) return error_;
    return unreadable_files_;
  }

 private:
  void Work() {
    std::string buffer;
    ParsedRecords parsed;
    ChunkResult result;
    while (true) {
      std::unique_lock reading(read_mutex_);
      std::optional<Task> task = Read(buffer);
      if (!task.has_value()) return;
      if (task->chunk.bytes.size() < kGiantChunkBytes) reading.unlock();
      if (task->unread.has_value()) {
        task->Fill(task->file->reader->Load(*std::move(task->unread), buffer));
      }

      Complete(*task, parsed, result);
      PassTurn();
      if (parsed.texts.capacity() >= kGiantChunkBytes) std::string().swap(parsed.texts);
      if (result.text.size() >= kGiantChunkBytes) std::string().swap(result.text);
    }
  }

  // Returns in the task's turn.
  void Complete(Task& task, ParsedRecords& parsed, ChunkResult& result) {
    task.status.Update(ParseRecords(task.chunk, parsed));
    const absl::Status after_rows = task.status;
    const int64_t most_lines = command_.MostLinesAtOnce();
    Chunk rest = task.chunk;
    do {
      task.chunk = std::exchange(rest, {});
      if (task.chunk.row_count > most_lines) {
        std::tie(task.chunk, rest) = SplitChunk(task.chunk, most_lines);
      }
      result.text.clear();
      result.selected_lines = 0;
      result.warning.clear();
      result.notes.clear();
      if (!task.chunk.bytes.empty()) {
        task.status = ProcessChunk(command_, task.chunk, task.file->skip.get_token(), result);
        if (rest.row_count == 0) task.status.Update(after_rows);
      }
      AwaitTurn(task.turn);
      if (task.file->skip.stop_requested()) return;
      if (!parsed.head_warning.empty()) output_.Warn(std::exchange(parsed.head_warning, {}));
      WarnOnce(parsed.warning, task.file->has_warned_of_records);
      WarnOnce(result.warning, task.file->has_warned_of_results);
      Finish(task, result);
    } while (rest.row_count > 0 && !task.file->skip.stop_requested());
  }

  std::optional<Task> Read(std::string& buffer) {
    if (run_.stop_requested()) return std::nullopt;
    if (file_ == nullptr) {
      const std::optional<FileWalker::File> next = walker_.Next();
      if (!next.has_value()) return std::nullopt;
      file_ = Open(*next);
    }
    Task task = {.turn = next_turn_++, .file = file_, .status = file_->reader.status()};
    if (task.status.ok()) {
      if (!file_->skip.stop_requested()) task.unread = file_->reader->Reserve();
      if (!task.unread.has_value()) task.Fill(file_->reader->Next(buffer, file_->skip.get_token()));
      task.position = file_->reader->Position();
      if (task.unread.has_value()) return task;
    }
    if (task.chunk.bytes.empty()) file_ = nullptr;
    return task;
  }

  std::shared_ptr<InputFile> Open(const FileWalker::File& found) const {
    auto file = std::make_shared<InputFile>(found, options_, run_.get_token());
    if (file->reader.ok() && command_.WritesForEachLine() &&
        file->reader->Reads(output_.result_fd())) {
      file->reader = absl::FailedPreconditionError(file->name + ": input file is also the output");
    }
    return file;
  }

  void AwaitTurn(int64_t turn) {
    std::unique_lock lock(turn_mutex_);
    turn_passed_.wait(lock, [&] { return turn_ == turn; });
  }

  void PassTurn() {
    const std::scoped_lock lock(turn_mutex_);
    ++turn_;
    turn_passed_.notify_all();
  }

  void WarnOnce(const std::string& warning, bool& has_warned) {
    if (!warning.empty() && !std::exchange(has_warned, true)) output_.Warn(warning);
  }

  // Whether the file of this chunk can follow the earlier ones in the output.
  absl::Status CheckJoin(const Chunk& chunk) {
    if (!command_.JoinsFiles() || (chunk.row_count == 0 && chunk.head_bytes == 0)) {
      return absl::OkStatus();
    }
    std::string kind = chunk.format != nullptr ? chunk.format->Kind() : "lines";
    if (first_file_.empty()) {
      first_file_ = chunk.file;
      first_kind_ = std::move(kind);
    } else if (kind != first_kind_) {
      return absl::InvalidArgumentError(AtLine(chunk.file, 1,
                                               "its format or columns differ from those of " +
                                                   first_file_ +
                                                   ", so they cannot become one file"));
    }
    return absl::OkStatus();
  }

  void Finish(const Task& task, const ChunkResult& result) {
    if (task.chunk.bytes.empty()) {
      FinishFile(task);
    } else {
      FinishChunk(task, result);
    }
    if (!output_.status().ok()) Fail(output_.status());
  }

  void FinishChunk(const Task& task, const ChunkResult& result) {
    if (task.chunk.offset == 0) output_.BeginFile();
    if (const absl::Status status = CheckJoin(task.chunk); !status.ok()) {
      Fail(status);
      return;
    }
    const Flow flow = command_.Emit(task.chunk, result, output_);
    output_.Advance(task.file->name, task.position);
    if (flow == Flow::kStop) run_.request_stop();
    if (flow == Flow::kSkipFile) task.file->skip.request_stop();
    if (flow == Flow::kContinue && !task.status.ok()) Fail(task.status);
  }

  void FinishFile(const Task& task) {
    if (absl::IsResourceExhausted(task.status) || absl::IsInvalidArgument(task.status)) {
      Fail(task.status);
      return;
    }
    if (!task.status.ok()) {
      output_.ReportError(task.status);
      ++unreadable_files_;
      task.file->skip.request_stop();  // Later chunks may have been read.
    }
    if (task.file->reader.ok()) command_.EndFile(task.file->name, output_);
  }

  void Fail(const absl::Status& error) {
    error_.Update(error);
    run_.request_stop();
  }

  const StreamOptions& options_;
  RowCommand& command_;
  Output& output_;
  std::stop_source run_;

  std::mutex read_mutex_;  // Guards the next three.
  FileWalker walker_;
  std::shared_ptr<InputFile> file_;
  int64_t next_turn_ = 0;

  std::mutex turn_mutex_;
  std::condition_variable turn_passed_;
  int64_t turn_ = 0;  // Guarded by turn_mutex_.

  // Only the worker whose turn it is touches these.
  absl::Status error_;
  int unreadable_files_ = 0;
  std::string first_file_;
  std::string first_kind_;
};

}  // namespace

absl::StatusOr<int> StreamFiles(const std::vector<std::string>& paths, const StreamOptions& options,
                                RowCommand& command, Output& output) {
  return Stream(paths, options, command, output).Run();
}

}  // namespace warpstring::cli
