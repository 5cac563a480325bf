#include "io/state/file_store.h"

#include <fmt/format.h>

#include <cstring>
#include <fstream>
#include <optional>

#include "engine/admission/bucket.h"
#include "io/state/free_memory.h"
#include "io/state/reshape.h"
#include "io/state/state_folder.h"

namespace sluice {
namespace {

uint64_t read_boot_id() {
  std::string id;
  return std::ifstream("/proc/sys/kernel/random/boot_id") >> id ? hash_bytes(id, 0) : 0;
}

class FileStore final : public BucketStore {
 public:
  FileStore(const StoreOptions& options, TableShape shape)
      : options_(options), folder_(options.state_dir), opening_time_ns_(options.wall_ns) {
    try {
      load();
    } catch (const DamagedState& damage) {
      mapping_.reset();
      const std::string suffix = folder_.set_aside({kTableFileName, kBookFileName});
      options_.warn(
          fmt::format("the saved buckets in {} are damaged ({}); they are set aside as buckets.*{}, and every "
                      "bucket starts full",
                      folder_.shown_path(), damage.what(), suffix));
    }
    if (!file_) {
      saved_ = {LimitBook::with_random_seed()};
      write_book(encode_book(saved_.book, saved_.revision));
    } else {
      opening_time_ns_ = file_->resume_time_ns(saved_.book, options.wall_ns, options.time_scale);
    }
    if (file_ && file_->shape() == shape) {
      resume();
    } else {
      rebuild(shape);
    }
  }

  // The tables reach the disk before the stamp that vouches for them.
  ~FileStore() override {
    try {
      mapping_->flush(mapping_->bytes().size());
      file_->stamp_closed();
      mapping_->flush(sizeof(TableFileHead));
    } catch (const std::runtime_error& error) {
      options_.warn(error.what());
    }
  }

  [[nodiscard]] BucketTable table(uint32_t shard) const override { return file_->table(shard); }
  [[nodiscard]] uint64_t table_bytes() const override { return file_->shape().bytes(); }
  [[nodiscard]] const LimitBook& opening_book() const override { return saved_.book; }
  [[nodiscard]] uint64_t opening_time_ns() const override { return opening_time_ns_; }

  // Entries written under the old book keep their meaning under its revision, so the table need not change with it.
  void save_book(const LimitBook& book) override {
    if (encode_book(book, saved_.revision).back() == book_checksum_) return;
    write_book(encode_book(book, saved_.revision + 1));
    ++saved_.revision;
    note_time(file_->stamp().server_ns, file_->stamp().wall_ns);
  }

  void note_time(uint64_t server_ns, uint64_t wall_ns) override { file_->write_stamp(stamp_at(server_ns, wall_ns)); }

 private:
  [[nodiscard]] Stamp stamp_at(uint64_t server_ns, uint64_t wall_ns) const {
    return {.server_ns = server_ns, .wall_ns = wall_ns, .boot_id = boot_id_, .book_revision = saved_.revision};
  }

  // Leaves `file_` empty if the folder has no buckets yet.
  void load() {
    const auto book = folder_.open(kBookFileName);
    mapping_ = folder_.open(kTableFileName);
    refuse_if_newer(book.get(), kBookMagic);
    refuse_if_newer(mapping_.get(), kTableMagic);
    if (!book && !mapping_) return;
    require_intact(book != nullptr, "the limit book is missing");
    saved_ = decode_book(book->bytes());
    if (!mapping_ && saved_.revision == 0) return;  // the very first start got no further
    require_intact(mapping_ != nullptr, "the table is missing");
    file_ = TableFile::open(mapping_->bytes(), saved_, boot_id_);
    book_checksum_ = encode_book(saved_.book, saved_.revision).back();
  }

  void refuse_if_newer(const MappedFile* file, uint64_t magic) const {
    if (file == nullptr || file->bytes().size() < sizeof(Preamble)) return;
    const auto& preamble = *reinterpret_cast<const Preamble*>(file->bytes().data());
    if (preamble.magic != magic || preamble.version <= kStateVersion) return;
    throw std::runtime_error(
        fmt::format("the buckets in {} were saved by a newer Sluice (format {}; this one reads up to {}); run that "
                    "version, or delete buckets.* to start with full buckets",
                    folder_.shown_path(), preamble.version, kStateVersion));
  }

  void write_book(const std::vector<uint64_t>& words) {
    book_checksum_.reset();
    folder_.replace(kBookFileName, words.size() * sizeof(uint64_t),
                    [&](std::span<std::byte> bytes) { std::memcpy(bytes.data(), words.data(), bytes.size()); });
    book_checksum_ = words.back();
  }

  void resume() {
    const bool was_closed = file_->stamp().is_closed;
    file_->recover(boot_id_);
    // Neither stamp may go on vouching for tables that are about to change, nor may their copies on the disk.
    note_time(opening_time_ns_, options_.wall_ns);
    note_time(opening_time_ns_, options_.wall_ns);
    if (was_closed) mapping_->flush(sizeof(TableFileHead));
  }

  void rebuild(TableShape shape) {
    require_free_memory(shape.bytes(), options_.bucket_count);
    mapping_ = folder_.replace(kTableFileName, TableFile::bytes_for(shape), [&](std::span<std::byte> bytes) {
      TableFile fresh = TableFile::create(bytes, shape, saved_.book.seed());
      // A power cut can leave a shard with this header and later entries, which a clock at zero would take for old.
      for (uint32_t shard = 0; shard < shape.shard_count; ++shard) {
        TableHeader& header = fresh.table(shard).header();
        header.clock_ns = opening_time_ns_;
        header.swept_ms = opening_time_ns_ / kNsPerMs;
      }
      if (file_) reshape(*file_, fresh, saved_.book, opening_time_ns_);
      fresh.write_stamp(stamp_at(opening_time_ns_, options_.wall_ns));
      file_ = fresh;
    });
  }

  StoreOptions options_;
  StateFolder folder_;
  uint64_t boot_id_ = read_boot_id();
  uint64_t opening_time_ns_;
  SavedBook saved_{LimitBook(0)};          // the opening book, and the latest revision
  std::optional<uint64_t> book_checksum_;  // of the book on the disk, if that is certain
  std::unique_ptr<MappedFile> mapping_;
  std::optional<TableFile> file_;
};

}  // namespace

std::unique_ptr<BucketStore> open_file_store(const StoreOptions& options, TableShape shape) {
  return std::make_unique<FileStore>(options, shape);
}

}  // namespace sluice
