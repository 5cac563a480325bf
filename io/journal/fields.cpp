#include "io/journal/fields.h"

#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

namespace sluice::journal {

void put_number(std::string& bytes, uint64_t number) { protozero::add_varint_to_buffer(&bytes, number); }

void put_text(std::string& bytes, std::string_view text) {
  put_number(bytes, text.size());
  bytes += text;
}

uint64_t FieldReader::number(uint64_t most) {
  const char* next = rest_.data();
  uint64_t number = 0;
  try {
    number = protozero::decode_varint(&next, next + rest_.size());
  } catch (const protozero::exception&) {
    throw_damaged("a number is cut short or too long");
  }
  if (number > most) throw_damaged("a number is out of range");
  rest_.remove_prefix(next - rest_.data());
  return number;
}

std::string_view FieldReader::text() {
  const uint64_t size = number();
  if (size > rest_.size()) throw_damaged("some text is cut short");
  const std::string_view text = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return text;
}

void FieldReader::require_end() const {
  if (!rest_.empty()) throw_damaged("a record is too long");
}

}  // namespace sluice::journal
