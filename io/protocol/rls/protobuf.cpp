#include "io/protocol/rls/protobuf.h"

#include <algorithm>
#include <protozero/basic_pbf_writer.hpp>
#include <protozero/pbf_reader.hpp>

#include "io/base/append.h"

// Lets protozero write into a Buffer.
template <>
struct protozero::buffer_customization<sluice::Buffer> {
  using Buffer = sluice::Buffer;

  static size_t size(const Buffer* out) { return out->size(); }
  static void append(Buffer* out, const char* data, size_t count) { out->append({data, count}); }
  static void append_zeros(Buffer* out, size_t count) { std::fill_n(out->extend(count), count, 0); }
  static void push_back(Buffer* out, char byte) { *out->extend(1) = byte; }
  static void reserve_additional(Buffer*, size_t) {}
  static char* at_pos(Buffer* out, size_t at) { return out->extend(0) - out->size() + at; }
  static void resize(Buffer* out, size_t size) { out->end_at(at_pos(out, size)); }  // only ever to less
  static void erase_range(Buffer* out, size_t from, size_t to) {
    out->end_at(std::copy(at_pos(out, to), at_pos(out, out->size()), at_pos(out, from)));
  }
};

namespace sluice {
namespace {

using protozero::pbf_reader;
using Writer = protozero::basic_pbf_writer<Buffer>;

// As in any protobuf reader, a field with an unknown number or another wire type is skipped, and the last of a repeated
// scalar wins.
constexpr uint32_t bytes_field(uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::length_delimited);
}
constexpr uint32_t varint_field(uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::varint);
}

std::string_view text_of(pbf_reader& reader) {
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

void read_entry(pbf_reader reader, RlsEntry& entry) {
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case bytes_field(1):
        entry.key = text_of(reader);
        break;
      case bytes_field(2):
        entry.value = text_of(reader);
        break;
      default:
        reader.skip();
    }
  }
}

void read_override(pbf_reader reader, RlsOverride& limit) {
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case varint_field(1):
        limit.requests_per_unit = reader.get_uint32();
        break;
      case varint_field(2): {
        const uint32_t unit = reader.get_uint32();
        limit.unit = unit < kRlsUnitNames.size() ? static_cast<RlsUnit>(unit) : RlsUnit::none;
        break;
      }
      default:
        reader.skip();
    }
  }
}

// Returns false if the request has no room for its entries.
bool read_descriptor(pbf_reader reader, RlsDescriptor& descriptor, RlsRequest& request) {
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case bytes_field(1): {
        RlsEntry* const entry = request.add_entry();
        if (entry == nullptr) return false;
        read_entry(reader.get_message(), *entry);
        break;
      }
      case bytes_field(2):
        read_override(reader.get_message(), descriptor.limit ? *descriptor.limit : descriptor.limit.emplace());
        break;
      case bytes_field(3): {
        uint64_t hits = descriptor.hits_addend.value_or(0);
        for (pbf_reader wrapper = reader.get_message(); wrapper.next(1, protozero::pbf_wire_type::varint);) {
          hits = wrapper.get_uint64();
        }
        descriptor.hits_addend = hits;
        break;
      }
      case varint_field(4):
        descriptor.is_negative_hits = reader.get_uint64() != 0;
        break;
      default:
        reader.skip();
    }
  }
  return true;
}

RlsFault read_request(pbf_reader reader, RlsRequest& request) {
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case bytes_field(1):
        request.domain = text_of(reader);
        break;
      case bytes_field(2): {
        RlsDescriptor* const descriptor = request.add_descriptor();
        if (descriptor == nullptr) return RlsFault::too_many_descriptors;
        if (!read_descriptor(reader.get_message(), *descriptor, request)) return RlsFault::too_many_entries;
        break;
      }
      case varint_field(3):
        request.hits_addend = reader.get_uint32();
        break;
      default:
        reader.skip();
    }
  }
  return RlsFault::none;
}

int32_t code_of(bool is_over) { return is_over ? 2 : 1; }

void add_text(Writer& writer, uint32_t number, std::string_view text) {
  if (!text.empty()) writer.add_string(number, text.data(), text.size());
}

void write_status(const RlsStatus& status, Writer writer) {
  writer.add_enum(1, code_of(status.is_over));
  if (status.has_limit()) {
    Writer limit(writer, 2);
    if (status.requests_per_unit != 0) limit.add_uint32(1, status.requests_per_unit);
    limit.add_enum(2, static_cast<int32_t>(status.unit));
    add_text(limit, 3, status.limit_name());
  }
  if (status.remaining != 0) writer.add_uint32(3, status.remaining);
  if (status.has_limit()) Writer(writer, 4).add_int64(1, status.reset_s);
}

}  // namespace

RlsFault read_rls_request(std::string_view message, RlsRequest& request) {
  try {
    return read_request(pbf_reader(message.data(), message.size()), request);
  } catch (const protozero::exception&) {
    return RlsFault::malformed;
  }
}

void write_rls_response(const RlsResponse& response, Buffer& out) {
  Writer writer(out);
  writer.add_enum(1, code_of(response.is_over()));
  for (const RlsStatus& status : response.statuses()) write_status(status, Writer(writer, 2));
  response.for_each_header([&](std::string_view name, uint32_t number) {
    Writer header(writer, 3);
    add_text(header, 1, name);
    char digits[detail::kMaxDigits];
    add_text(header, 2, {digits, detail::put(digits, number)});
  });
}

}  // namespace sluice
