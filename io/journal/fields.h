// The two kinds of field that everything in a journal is made of: a number, which is a varint as in protobuf, and text,
// which is its length as a number and then its bytes.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace sluice::journal {

// What was stored is damaged, or of a newer version.
struct Unreadable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Damaged : Unreadable {
  using Unreadable::Unreadable;
};

[[noreturn]] inline void throw_damaged(const std::string& cause) { throw Damaged("they are damaged: " + cause); }

void put_number(std::string& bytes, uint64_t number);
void put_text(std::string& bytes, std::string_view text);

// Each method throws Unreadable if the bytes are not what it expects.
class FieldReader {
 public:
  explicit FieldReader(std::string_view bytes) : rest_(bytes) {}

  uint64_t number(uint64_t most = UINT64_MAX);
  std::string_view text();
  [[nodiscard]] std::string_view rest() const { return rest_; }
  void require_end() const;

 private:
  std::string_view rest_;
};

}  // namespace sluice::journal
