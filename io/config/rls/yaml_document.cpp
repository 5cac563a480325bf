#include "io/config/rls/yaml_document.h"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <istream>
#include <map>
#include <stdexcept>

#include "io/base/text.h"
#include "io/base/utf8.h"
#include "io/config/rls/limits.h"

namespace sluice {
namespace {

using Kind = YamlValue::Kind;
using namespace std::string_view_literals;

// yaml-cpp takes a quote that is never closed, and all the rules after it, for one value if the file ends in a line
// break. So each file is given an empty comment as its last line.
std::string text_for_parser(const RlsFile& file) {
  if (file.text.starts_with("\xFF\xFE")) return file.text + std::string("\n\0#\0"sv);  // UTF-16, which yaml-cpp reads
  if (file.text.starts_with("\xFE\xFF")) return file.text + std::string("\0\n\0#"sv);
  require_plain_text(file.path, file.text);
  std::string text = file.text;
  uint32_t line = 1;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\r' && text[at + 1] != '\n') text[at] = '\n';  // YAML allows a lone CR, and yaml-cpp does not
    if (text[at] == '\n') ++line;
    if (static_cast<uint8_t>(text[at]) >= ' ' || "\t\r\n"sv.find(text[at]) != std::string_view::npos) continue;
    fail_at_line(file.path, line, "this line has a control character, which YAML does not allow; remove it");
  }
  return text + "\n#";
}

// yaml-cpp may read a whole [...] or {...} before it reports any of it, and keeps some 200 bytes for each item. This
// feeds it the text, and stops if it gets too far ahead.
class MeteredText : public std::streambuf {
 public:
  static constexpr uint64_t kMostItemsAhead = 1'000'000;
  struct TooFarAhead {};

  explicit MeteredText(std::string text) : text_(std::move(text)) { setg(text_.data(), text_.data(), text_.data()); }

  void note_report() { items_ahead_ = 0; }

 private:
  int_type underflow() override {
    constexpr ptrdiff_t kBlockBytes = 4096;
    char* const start = egptr();
    char* const end = start + std::min(kBlockBytes, text_.data() + text_.size() - start);
    if (start == end) return traits_type::eof();
    items_ahead_ += std::count_if(start, end, [](char byte) { return byte == '[' || byte == '{' || byte == ','; });
    if (items_ahead_ > kMostItemsAhead) throw TooFarAhead{};
    setg(text_.data(), start, end);
    return traits_type::to_int_type(*start);
  }

  std::string text_;
  uint64_t items_ahead_ = 0;
};

class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(const std::string& path, MeteredText& text, YamlSize& total) : path_(path), text_(text), total_(total) {}

  void OnDocumentStart(const YAML::Mark& mark) override { line_ = mark.line + 1; }
  void OnDocumentEnd() override {}
  // The mark of a value that is left out is that of whatever comes next, so it keeps the line of its key.
  void OnNull(const YAML::Mark& /*mark*/, YAML::anchor_t anchor) override {
    open(Kind::null, anchor);
    close();
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    line_ = mark.line + 1;
    // It is not decoded, because yaml-cpp's DecodeBase64 crashes on some malformed input.
    if (tag == "tag:yaml.org,2002:binary") fail("!!binary is not read; write the text itself");
    if (!is_utf8(text)) fail("this text is not UTF-8; save the file as UTF-8");
    open(Kind::scalar, anchor).text = text;
    grow({0, text.size()});
    close();
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    line_ = mark.line + 1;
    open(Kind::list, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    line_ = mark.line + 1;
    open(Kind::mapping, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    line_ = mark.line + 1;
    const auto found = anchored_.find(anchor);
    if (found == anchored_.end()) fail("this alias is inside the value that it names, which would never end");
    grow(found->second.size);
    attach(found->second);
  }

  [[nodiscard]] uint32_t line() const { return line_; }
  [[noreturn]] void fail(std::string_view cause) const { fail_at_line(path_, line_, cause); }

  std::deque<YamlValue> values;

 private:
  struct Subtree {
    YamlValue* value;
    YAML::anchor_t anchor;
    YamlSize size;  // while it is open, the total from before it
    uint32_t height = 1;
  };

  YamlValue& open(Kind kind, YAML::anchor_t anchor) {
    require_depth(1);
    open_.push_back({&values.emplace_back(YamlValue{kind, line_}), anchor, total_});
    grow({1, 0});
    return values.back();
  }

  void close() {
    Subtree closed = open_.back();
    open_.pop_back();
    closed.size = {total_.value_count - closed.size.value_count, total_.text_bytes - closed.size.text_bytes};
    if (closed.anchor != YAML::NullAnchor) anchored_.insert_or_assign(closed.anchor, closed);
    attach(closed);
  }

  void attach(const Subtree& child) {
    if (open_.empty()) return;
    require_depth(child.height);
    open_.back().value->items.push_back(child.value);
    open_.back().height = std::max(open_.back().height, child.height + 1);
  }

  void require_depth(uint32_t height) const {
    if (open_.size() + height <= kMaxYamlDepth) return;
    fail(fmt::format("lists and mappings are nested more than {} deep here; flatten them", kMaxYamlDepth));
  }

  void grow(YamlSize size) {
    text_.note_report();
    total_.value_count += size.value_count;
    total_.text_bytes += size.text_bytes;
    if (total_.value_count <= kMaxYamlValues && total_.text_bytes <= kMaxRlsFolderMib << 20) return;
    fail(fmt::format("with each alias written out, the files pass {} values or {} MiB here; use fewer rules or aliases",
                     with_commas(kMaxYamlValues), kMaxRlsFolderMib));
  }

  const std::string& path_;
  MeteredText& text_;
  YamlSize& total_;
  uint32_t line_ = 1;  // of the last value
  std::vector<Subtree> open_;
  std::map<YAML::anchor_t, Subtree> anchored_;
};

// A parser often stumbles a line after the mistake, which may be a character that looks like a space.
std::string_view cure_for_line(std::string_view text, uint32_t line) {
  for (uint32_t at = 2; at < line && text.find('\n') != text.npos; ++at) text.remove_prefix(text.find('\n') + 1);
  const std::string_view two_lines = text.substr(0, text.find('\n', text.find('\n') + 1));
  if (two_lines.find("\u00A0") != text.npos)
    return "replace the no-break space here, or on the line before, with a plain one";
  if (two_lines.find("```") != text.npos) return "remove the ``` lines, which are Markdown";
  if (two_lines.find('\t') != text.npos) return "replace the tabs here, or on the line before, with spaces";
  return "check the colons, quotes and indentation here and on the line before";
}

[[noreturn]] void fail_to_parse(const RlsFile& file, const YAML::Exception& error, uint32_t last_value_line) {
  namespace Message = YAML::ErrorMsg;
  const uint32_t line = error.mark.is_null() ? last_value_line : error.mark.line + 1;
  const auto is = [&](const char* message) { return error.msg.starts_with(message); };
  if (is(Message::EOF_IN_SCALAR) || is(Message::DOC_IN_SCALAR)) {
    fail_at_line(file.path, last_value_line, "a quote that opens on this line, or soon after it, is never closed");
  }
  if (is(Message::END_OF_MAP_FLOW) || is(Message::END_OF_SEQ_FLOW)) {
    fail_at_line(file.path, last_value_line, "this is not valid YAML: a comma, a ] or a } is missing here");
  }
  if (is(Message::UNKNOWN_ANCHOR) || is(Message::ALIAS_NOT_FOUND) || is(Message::CHAR_IN_ALIAS)) {
    fail_at_line(file.path, line,
                 R"(no anchor above has this alias's name; put a value that starts with * in quotes: "*")");
  }
  fail_at_line(file.path, line,
               fmt::format("this is not valid YAML ({}); {}", error.msg, cure_for_line(file.text, line)));
}

// envoyproxy/ratelimit reads only the first document, so a fault in a later one is no error.
uint32_t line_of_next_document(YAML::Parser& parser, const std::string& path, MeteredText& text, YamlSize& total) {
  constexpr int kMostEmptyDocuments = 16;  // at a stray comma yaml-cpp finds them without end
  TreeBuilder builder(path, text, total);
  try {
    for (int count = 0; count < kMostEmptyDocuments; ++count) {
      builder.values.clear();
      if (!parser.HandleNextDocument(builder)) return 0;
      if (builder.values.front().kind != Kind::null) break;
    }
  } catch (const YAML::Exception& error) {
    if (builder.values.empty()) return std::max(error.mark.line, 0) + 1;
  }
  return builder.values.front().line;
}

}  // namespace

void fail_at_line(const std::string& path, uint32_t line, std::string_view cause) {
  throw std::runtime_error(printable(fmt::format("{}:{}: {}", path, line, cause)));
}

YamlDocument parse_yaml(const RlsFile& file, YamlSize& total) {
  MeteredText text(text_for_parser(file));
  std::istream stream(&text);
  TreeBuilder builder(file.path, text, total);
  try {
    YAML::Parser parser(stream);
    if (!parser.HandleNextDocument(builder)) builder.values.push_back({Kind::null, 1});
    const uint32_t next_document_line = line_of_next_document(parser, file.path, text, total);
    return {std::move(builder.values), next_document_line};
  } catch (const YAML::Exception& error) {
    fail_to_parse(file, error, builder.line());
  } catch (const MeteredText::TooFarAhead&) {
    builder.fail(fmt::format("a [...] or {{...}} here has more than {} items; write it as indented YAML",
                             with_commas(MeteredText::kMostItemsAhead)));
  }
}

}  // namespace sluice
