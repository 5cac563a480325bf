// JSON lines, and JSON documents of any size. A record is an object that stands alone, or in a list:
//
//   {...}    [{...}, ...]    {"total_count": 2, "jobs": [{...}, ...]}    {"log": {"entries": [{...}, ...]}}
//
// RapidJSON reads one record at a time, so that memory holds no more than that. A field's name is its path, with dots
// between the keys, and each element of an array is a field with the array's name.
#include <fmt/format.h>
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "io/base/text.h"
#include "tools/input/formats/formats.h"
#include "tools/input/formats/json_stream.h"

namespace sluice {
namespace {

constexpr size_t kMaxDepth = 256;  // RapidJSON recurses for each level
constexpr size_t kMaxRecordBytes = 16 << 20;
// Nothing that a limit can use is longer than these. A HAR file has whole responses, and deep traces of calls.
constexpr size_t kMaxPathBytes = 200;
constexpr size_t kMaxValueBytes = 16 << 10;

// Only a member with one of these names is a list of records. A job's "steps", say, are a part of the job.
constexpr std::string_view kListPaths[] = {"value", "records",  "log.entries", "hits.hits",    "data",
                                           "items", "results",  "rows",        "entries",      "events",
                                           "logs",  "requests", "jobs",        "workflow_runs"};

// Turns one JSON value into fields. It stops the reading at the start of a list of records.
class Flattener : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Flattener> {
 public:
  explicit Flattener(JsonStream& stream) : stream_(stream) {}

  void start(Record& record, bool may_hold_list) {
    record_ = &record;
    may_hold_list_ = may_hold_list;
    has_found_list_ = false;
    path_.clear();
    object_paths_bytes_.clear();
    depth_ = 0;
  }

  [[nodiscard]] bool has_found_list() const { return has_found_list_; }
  [[nodiscard]] size_t depth() const { return depth_; }

  bool Null() { return add({}); }
  bool Bool(bool value) { return add(value ? "true" : "false"); }
  bool RawNumber(const char* text, size_t size, bool) { return add({text, size}); }
  bool String(const char* text, size_t size, bool) { return add({text, size}); }

  bool Key(const char* text, size_t size, bool) {
    path_.resize(object_paths_bytes_.back());
    if (!path_.empty()) path_ += '.';
    if (path_.empty() && std::string_view(text, size) == "_source") return true;  // Elasticsearch's wrapping
    path_.append(text, std::min(size, kMaxPathBytes + 1));
    return true;
  }

  bool StartObject() {
    object_paths_bytes_.push_back(path_.size());
    return ++depth_ <= kMaxDepth;
  }

  bool EndObject(size_t) {
    path_.resize(object_paths_bytes_.back());
    object_paths_bytes_.pop_back();
    --depth_;
    return true;
  }

  bool StartArray() {
    has_found_list_ = may_hold_list_ && is_at_list();
    return !has_found_list_ && ++depth_ <= kMaxDepth;
  }

  bool EndArray(size_t) {
    --depth_;
    return true;
  }

 private:
  bool is_at_list() {
    const bool is_in_array = depth_ != object_paths_bytes_.size();
    if (is_in_array || depth_ > 2 || std::ranges::count(kListPaths, path_) == 0) return false;
    const char first = stream_.peek_past_blanks();
    return first == '{' || first == ']';
  }

  bool add(std::string_view value) {
    if (path_.size() <= kMaxPathBytes && !path_.empty() && record_->text_bytes() <= kMaxRecordBytes) {
      record_->add_logged(path_, value.substr(0, kMaxValueBytes));
    }
    return true;
  }

  JsonStream& stream_;
  Record* record_ = nullptr;
  bool may_hold_list_ = false;
  bool has_found_list_ = false;
  std::string path_;
  std::vector<size_t> object_paths_bytes_;  // for each open object, the length of its own path
  size_t depth_ = 0;
};

class JsonReader : public RecordReader {
 public:
  JsonReader(LineReader& lines, bool is_document) : lines_(lines), is_document_(is_document) {
    if (is_document) stream_.read_blocks_of(lines);
  }

  bool next(Record& record) override {
    do {
      if (!find_value()) return false;
    } while (!read_value(record));
    if (record.text_bytes() > kMaxRecordBytes) lines_.fail_row(record.line(), "the entry is larger than 16 MiB");
    adapt_har_entry(record);
    adapt_caddy_entry(record);
    return true;
  }

 private:
  // Moves past the punctuation of lists. Returns false at the end of the file.
  bool find_value() {
    while (true) {
      const char byte = stream_.peek_past_blanks();
      if (stream_.is_at_end()) {
        if (objects_around_list_) refuse("it ends in the middle of a list");
        const std::optional<std::string_view> line = is_document_ ? std::nullopt : lines_.next();
        if (!line) return false;
        stream_.read_line(*line, lines_.line_number());
        if (!stream_.is_at_end() && !starts_value(trimmed(*line))) refuse("it does not start with {");
      } else if (byte == ',') {
        stream_.Take();
      } else if (byte == '[' && !objects_around_list_) {
        stream_.Take();
        objects_around_list_ = 0;
      } else if (byte == ']' && objects_around_list_) {
        stream_.Take();
        if (resume_objects(*std::exchange(objects_around_list_, std::nullopt))) return true;
      } else {
        return true;
      }
    }
  }

  // Other text would pass for JSON up to its first word: `2025/01/01 [error]` starts with a number.
  static bool starts_value(std::string_view line) {
    return line.empty() || line.starts_with('{') || line.starts_with("[{") || line == "[]" || line == "null";
  }

  // The reading was stopped inside these objects. RapidJSON can finish them if it is given a new start for them.
  bool resume_objects(size_t count) {
    if (count > 0) stream_.insert(count == 1 ? R"({"":[])" : R"({"":{"":[])");
    return is_resuming_ = count > 0;
  }

  // Returns false if it has stopped at the start of a list of records. The object around it then comes after them.
  bool read_value(Record& record) {
    if (std::exchange(is_resuming_, false)) {
      std::swap(record, wrapper_);
    } else {
      record.start(stream_.line());
      if (objects_around_list_) wrapper_.set_wrapped_count(wrapper_.wrapped_count().value_or(0) + 1);
    }
    if (parse(record, !objects_around_list_)) return true;
    objects_around_list_ = flattener_.depth();
    record.set_wrapped_count(record.wrapped_count().value_or(0));
    std::swap(record, wrapper_);
    return false;
  }

  bool parse(Record& record, bool may_hold_list) {
    constexpr unsigned kFlags = rapidjson::kParseStopWhenDoneFlag | rapidjson::kParseNumbersAsStringsFlag;
    flattener_.start(record, may_hold_list);
    const rapidjson::ParseResult result = reader_.Parse<kFlags>(stream_, flattener_);
    if (!result.IsError() || flattener_.has_found_list()) return !result.IsError();
    if (stream_.is_at_end()) refuse("it ends in the middle of an entry");
    if (result.Code() == rapidjson::kParseErrorTermination) refuse("it is nested too deeply");
    const std::string cause = lower_case(rapidjson::GetParseError_En(result.Code()));
    refuse(cause.substr(0, cause.size() - 1));  // without its full stop
  }

  // In a document there is no telling where the next record starts, so the fault is not that of one row.
  [[noreturn]] void refuse(std::string_view cause) {
    const size_t line = stream_.line();
    if (is_document_) lines_.fail(line, fmt::format("the file is not JSON: {}", cause));
    stream_.read_line({}, line);
    objects_around_list_.reset();
    lines_.fail_row(line, fmt::format("the line is not JSON: {}", cause));
  }

  LineReader& lines_;
  bool is_document_;
  JsonStream stream_;
  Flattener flattener_{stream_};
  rapidjson::Reader reader_;
  std::optional<size_t> objects_around_list_;  // empty unless a list of records is being read
  Record wrapper_;                             // the fields that came before the list
  bool is_resuming_ = false;
};

// Whether the text starts with the mark, and then with one of the others or with nothing.
bool starts_with_marks(std::string_view text, char mark, std::string_view others) {
  if (!text.starts_with(mark)) return false;
  const std::string_view rest = trimmed(text.substr(1));
  return rest.empty() || others.find(rest.front()) != others.npos;
}

}  // namespace

std::unique_ptr<RecordReader> open_json_lines(std::string_view sample, LineReader& lines) {
  return starts_with_marks(sample, '{', "\"}") ? std::make_unique<JsonReader>(lines, false) : nullptr;
}

std::unique_ptr<RecordReader> open_json_document(LineReader& lines) {
  const std::string_view head = trimmed(lines.head());
  const std::string_view first_line = trimmed(head.substr(0, head.find_first_of("\r\n")));
  const bool goes_on = first_line == head || first_line.find_last_of("{[,:") == first_line.size() - 1;
  const bool is_document = starts_with_marks(head, '[', "{]") || (starts_with_marks(head, '{', "\"") && goes_on);
  return is_document ? std::make_unique<JsonReader>(lines, true) : nullptr;
}

}  // namespace sluice
