#include "io/state/file_store.h"

#include <fmt/format.h>

#include <cassert>
#include <cstring>
#include <fstream>
#include <optional>

#include "engine/admission/bucket.h"
#include "engine/admission/renumber.h"
#include "engine/admission/reshape.h"
#include "io/base/text.h"
#include "io/state/free_memory.h"
#include "io/state/periodic_flush.h"
#include "io/state/state_folder.h"
#include "io/state/table_snapshot.h"
#include "io/state/wall_calendar.h"

namespace sluice {
namespace {

uint64_t read_boot_id() {
  std::string id;
  return std::ifstream("/proc/sys/kernel/random/boot_id") >> id ? hash_bytes(id, 0) : 0;
}

class FileStore final : public MappedStore {
 public:
  FileStore(const StoreOptions& options, TableShape shape, std::shared_ptr<const StateFolder> folder,
            OnDamage on_damage)
      : options_(options),
        shared_folder_(std::move(folder)),
        opening_time_ns_(options.wall_ns),
        opening_calendar_ns_(options.wall_ns) {
    finish_replacing_both(folder_);
    finish_starting_over();
    try {
      load();
    } catch (const DamagedState& damage) {
      if (on_damage == OnDamage::throw_damaged_state) throw;
      mapping_.reset();
      const std::string suffix = folder_.set_aside({kTableFileName, kHistoryFileName});
      options_.warn(
          fmt::format("the saved buckets in {} are damaged ({}); they are set aside as buckets.*{}, and every "
                      "bucket starts full",
                      folder_.shown_path(), damage.what(), suffix));
    }
    if (!file_) {
      saved_ = {LimitHistory::with_random_seed()};
      write_history(saved_.history, saved_.revision);
    } else {
      saved_clock_ns_ = file_->latest_clock_ns();
      opening_time_ns_ = file_->resume_time_ns(saved_.history, options.wall_ns, options.time_scale);
      opening_calendar_ns_ = options.time_scale > 1
                                 ? opening_time_ns_
                                 : std::max(options.wall_ns, std::min(file_->stamp().wall_ns, kLatestNs));
    }
    seed_ = saved_.history.seed();
    if (file_ && file_->shape() == shape) {
      resume();
    } else {
      rebuild(shape);
    }
    // The shards are about to change the tables, so the stamp must no longer hold their checksum.
    assert(!file_->stamp().is_closed && file_->stamp().boot_id == boot_id_);
    if (saved_.format_version == 1) shrink_history();
    start_flushing();
  }

  // The closing stamp holds the tables' checksum, so the tables must be on the disk before it is. Otherwise a power cut
  // between the two would look like damage.
  ~FileStore() override {
    periodic_flush_.reset();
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
  [[nodiscard]] const LimitHistory& opening_history() const override { return saved_.history; }
  [[nodiscard]] uint64_t opening_time_ns() const override { return opening_time_ns_; }
  [[nodiscard]] uint64_t opening_calendar_ns() const override { return opening_calendar_ns_; }
  [[nodiscard]] uint64_t saved_clock_ns() const override { return saved_clock_ns_; }

  // A history that has not changed, as its checksum tells, is not written again.
  void save_history(const LimitHistory& history) override {
    // The next start would set the files aside if their seeds differed, or if a kill left them two revisions apart.
    assert(history.seed() == seed_);
    assert(file_->stamp().history_revision == saved_.revision);
    if (encode_history(history, saved_.revision).back() == history_checksum_) return;
    // The new history may lack versions that the entries have left only in memory. On the disk they must leave them
    // first, or after a power cut their codes could mean something else.
    if (history_has_past_) mapping_->flush(mapping_->bytes().size());
    write_history(history, saved_.revision + 1);
    ++saved_.revision;
    note_time(file_->stamp().server_ns, file_->stamp().wall_ns);
  }

  // The history means what it did, so it keeps its revision.
  void upgrade_format(const LimitHistory& history) override {
    if (format_on_disk_ < kFormatVersion) write_history(history, saved_.revision);
  }

  // Both files must change at once. If a kill interrupts that, the next start finishes it.
  void renumber(const LimitHistory& history) override {
    assert(history.seed() == seed_);
    std::optional<TableFile> copy;
    auto mapping = folder_.replace(kNextTableFileName, mapping_->bytes().size(), [&](std::span<std::byte> bytes) {
      copy = file_->copy_to(bytes);
      sluice::renumber(copy->tables(), saved_.history, history, opening_time_ns_);
    });
    write_history(history, saved_.revision + 1, kNextHistoryFileName);
    finish_replacing_both(folder_);
    periodic_flush_.reset();
    mapping_ = std::move(mapping);
    file_ = copy;
    ++saved_.revision;
    note_time(file_->stamp().server_ns, file_->stamp().wall_ns);
    start_flushing();
  }

  void note_time(uint64_t server_ns, uint64_t wall_ns) override { file_->write_stamp(stamp_at(server_ns, wall_ns)); }

  [[nodiscard]] std::span<const std::byte> table_file_bytes() const override { return mapping_->bytes(); }

  std::string keep_copy() override {
    std::string suffix = folder_.free_suffix({kTableFileName, kHistoryFileName}, kKeptCopyStem);
    keep_copy_in(folder_, suffix);
    return suffix;
  }

  void keep_copy_in(const StateFolder& folder, const std::string& suffix) override {
    const auto history = folder_.open(kHistoryFileName);
    if (!history) folder_.throw_missing(kHistoryFileName);
    folder.remove(kTableFileName + suffix + ".new");
    folder.replace(kTableFileName + suffix, mapping_->bytes().size(), [&](std::span<std::byte> bytes) {
      snapshot_lines(mapping_->bytes(), bytes);
      Stamp stamp = file_->stamp();
      stamp.boot_id = 0;  // so that it is opened as after a power cut
      add_stamp(*reinterpret_cast<TableFileHead*>(bytes.data()), stamp, stamp.sequence + 1);
    });
    folder.replace_plain(kHistoryFileName + suffix, history->bytes());
  }

  void prepare_to_start_over() override {
    if (!folder_.open(kStartingOverFileName)) folder_.replace(kStartingOverFileName, 0, [](std::span<std::byte>) {});
  }

  // The empty tables must be on the disk before the mark goes, or a power cut would give old entries a new meaning.
  void start_over(const LimitHistory& history) override {
    seed_ = history.seed();
    history_checksum_.reset();
    prepare_to_start_over();
    file_->set_seed(seed_);
    mapping_->flush(mapping_->bytes().size());
    write_history(history, saved_.revision);
    folder_.remove(kStartingOverFileName);
    folder_.flush();
  }

 private:
  [[nodiscard]] Stamp stamp_at(uint64_t server_ns, uint64_t wall_ns) const {
    return {.server_ns = server_ns, .wall_ns = wall_ns, .boot_id = boot_id_, .history_revision = saved_.revision};
  }

  // Leaves `file_` empty if the folder has no buckets yet.
  void load() {
    const auto history = folder_.open(kHistoryFileName);
    mapping_ = folder_.open(kTableFileName);
    refuse_if_newer(history.get(), kHistoryFileName, {kHistoryMagic, kFormatVersion});
    refuse_if_newer(mapping_.get(), kTableFileName, {kTableMagic, kTableFormatVersion});
    if (!history && !mapping_) return;
    require_intact(history != nullptr, "the limit history is missing");
    saved_ = decode_history(history->bytes());
    if (!mapping_ && saved_.revision == 0) return;  // the very first start got no further
    require_intact(mapping_ != nullptr, "the table is missing");
    file_ = TableFile::open(mapping_->bytes(), saved_, boot_id_);
    history_checksum_ = encode_history(saved_.history, saved_.revision).back();
    history_has_past_ = saved_.history.has_past();
    format_on_disk_ = saved_.format_version;
  }

  void refuse_if_newer(const MappedFile* file, const char* name, Preamble latest) const {
    if (file == nullptr || file->bytes().size() < sizeof(Preamble)) return;
    const auto& preamble = *reinterpret_cast<const Preamble*>(file->bytes().data());
    if (preamble.magic != latest.magic || preamble.format_version <= latest.format_version) return;
    throw std::runtime_error(
        fmt::format("{} in {} was saved by a newer Sluice, or is damaged (it says format {}; this Sluice reads up to "
                    "{}); run that version, or delete buckets.* to start with full buckets",
                    name, folder_.shown_path(), preamble.format_version, latest.format_version));
  }

  void write_history(const LimitHistory& history, uint64_t revision, const char* name = kHistoryFileName) {
    const std::vector<uint64_t> words = encode_history(history, revision);
    try {
      folder_.replace(name, words.size() * sizeof(uint64_t),
                      [&](std::span<std::byte> bytes) { std::memcpy(bytes.data(), words.data(), bytes.size()); });
    } catch (const UncertainWrite&) {
      history_checksum_.reset();
      throw;
    }
    history_checksum_ = words.back();
    history_has_past_ = history.has_past();
    format_on_disk_ = kFormatVersion;
  }

  void finish_starting_over() const {
    if (!folder_.open(kStartingOverFileName)) return;
    folder_.remove(kTableFileName);
    folder_.remove(kHistoryFileName);
    folder_.flush();
    folder_.remove(kStartingOverFileName);
  }

  // Format 1 kept a version for every override that had ever been removed. One revision moves those scopes back to the
  // common version, and a second drops what they have left, so that the limits of this start find free codes.
  void shrink_history() {
    const auto take_survey = [&](LimitSurvey& survey) {
      survey_tables(file_->tables(), saved_.history, survey, opening_time_ns_);
    };
    try {
      for (int round = 0; round < 2; ++round) {
        LimitHistory smaller =
            saved_.history.revised(saved_.history.terms_in_force(), opening_time_ns_ / kNsPerMs, take_survey);
        save_history(smaller);
        saved_.history = std::move(smaller);
      }
    } catch (const UncertainWrite&) {
      throw;
    } catch (const std::exception& error) {
      options_.warn(fmt::format("the saved limits stay as large as they were: {}", error.what()));
    }
  }

  void start_flushing() { periodic_flush_.emplace(*mapping_, options_.time_scale, options_.warn); }

  // Goes on using the saved file in place.
  void resume() {
    const bool was_closed = file_->stamp().is_closed;
    file_->recover(boot_id_);
    // The tables are about to change, so no stamp may go on holding their checksum from a clean stop. Writing twice
    // replaces both copies of the stamp, and the flush replaces them on the disk too.
    note_time(opening_time_ns_, options_.wall_ns);
    note_time(opening_time_ns_, options_.wall_ns);
    if (was_closed) mapping_->flush(sizeof(TableFileHead));
  }

  // Writes a new table file of this shape, with the saved buckets if there are any.
  void rebuild(TableShape shape) {
    require_free_memory(shape.bytes(), options_.bucket_count);
    mapping_ = folder_.replace(kTableFileName, TableFile::bytes_for(shape), [&](std::span<std::byte> bytes) {
      TableFile fresh = TableFile::create(bytes, shape, saved_.history.seed());
      std::vector<BucketTable> tables = fresh.tables();
      // After a power cut, the disk may hold a shard's header as it is written here, together with entries that were
      // written later. Their anchors are read relative to the header's clock, so a clock left at zero would make them
      // look old.
      for (const BucketTable& table : tables) {
        TableHeader& header = table.header();
        header.clock_ns = opening_time_ns_;
        header.swept_ms = opening_time_ns_ / kNsPerMs;
      }
      if (file_) copy_saved_buckets(tables);
      fresh.write_stamp(stamp_at(opening_time_ns_, options_.wall_ns));
      file_ = fresh;
    });
  }

  void copy_saved_buckets(std::span<BucketTable> to) const {
    const Calendar calendar(WallCalendar(opening_time_ns_, opening_calendar_ns_).offset_ms());
    const ReshapeResult result = reshape(file_->tables(), to, saved_.history, opening_time_ns_, calendar);
    if (result.fits) return;
    throw std::runtime_error(fmt::format(
        "the saved buckets that are still owed tokens do not fit ({} in the fullest shard); with --shards {} they need "
        "--buckets {} or more. The saved state is unchanged",
        with_commas(result.most_owed_count), to.size(), result.most_owed_count * to.size()));
  }

  StoreOptions options_;
  std::shared_ptr<const StateFolder> shared_folder_;
  const StateFolder& folder_ = *shared_folder_;
  uint64_t boot_id_ = read_boot_id();
  uint64_t opening_time_ns_;
  uint64_t opening_calendar_ns_;
  uint64_t saved_clock_ns_ = 0;
  uint64_t seed_ = 0;                         // of the history in force
  SavedHistory saved_{LimitHistory(0)};       // the history as it was at opening, but the latest revision number
  std::optional<uint64_t> history_checksum_;  // of the history on the disk; empty if a failed write left that in doubt
  bool history_has_past_ = false;
  uint64_t format_on_disk_ = kFormatVersion;
  std::unique_ptr<MappedFile> mapping_;
  std::optional<TableFile> file_;
  std::optional<PeriodicFlush> periodic_flush_;
};

}  // namespace

std::unique_ptr<MappedStore> open_file_store(const StoreOptions& options, TableShape shape,
                                             std::shared_ptr<const StateFolder> folder, OnDamage on_damage) {
  return std::make_unique<FileStore>(options, shape, std::move(folder), on_damage);
}

void finish_replacing_both(const StateFolder& folder) {
  folder.remove(std::string(kNextHistoryFileName) + ".new");
  if (folder.has(kNextHistoryFileName)) {
    folder.rename(kNextTableFileName, kTableFileName);
    folder.rename(kNextHistoryFileName, kHistoryFileName);
  }
  folder.remove(kNextTableFileName);
  folder.remove(std::string(kNextTableFileName) + ".new");
}

}  // namespace sluice
