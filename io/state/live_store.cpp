#include "io/state/live_store.h"

#include <fmt/format.h>

#include <cstring>

#include "io/state/copy_thread.h"
#include "io/state/file_store.h"
#include "io/state/free_memory.h"
#include "io/state/kept_copies.h"

namespace sluice {
namespace {

std::shared_ptr<const StateFolder> open_live_folder(const StoreOptions& options) {
  std::error_code absent;
  if (std::filesystem::equivalent(options.live_dir, options.state_dir, absent)) {
    throw std::runtime_error("--live-state and --state name the same folder; give each its own");
  }
  auto folder = std::make_shared<const StateFolder>(options.live_dir, "--live-state");
  if (!folder->is_in_memory()) {
    options.warn(
        fmt::format("--live-state {} is not on tmpfs, so its disk can still delay decisions", folder->shown_path()));
  }
  return folder;
}

class LiveStore final : public BucketStore {
 public:
  LiveStore(const StoreOptions& options, TableShape shape)
      : options_(options),
        state_(std::make_shared<StateFolder>(options.state_dir)),
        live_(open_live_folder(options)),
        origin_(*live_),
        copy_(*state_, origin_) {
    if (!resume_live_files(shape)) load_saved_files(shape);
    kept_copy_number_ = std::max(highest_kept_copy_number(*state_), highest_kept_copy_number(*live_));
    files_.stamp = {.server_ns = opening_time_ns(), .wall_ns = options.wall_ns};
    start_copying();
  }

  // The live files go only once the disk has all that they hold.
  ~LiveStore() override {
    thread_.reset();
    if (files_.table.empty()) return;
    try {
      copy_.close(files_);
      move_kept_copies(*live_, *state_);
      store_.reset();
      discard_live_files();
      live_->remove(LiveOrigin::kFileName);
    } catch (const std::exception& error) {
      options_.warn(fmt::format("{}; the latest buckets stay in {}", error.what(), live_->shown_path()));
    }
  }

  [[nodiscard]] BucketTable table(uint32_t shard) const override { return store_->table(shard); }
  [[nodiscard]] uint64_t table_bytes() const override { return store_->table_bytes(); }
  [[nodiscard]] const LimitHistory& opening_history() const override { return store_->opening_history(); }
  [[nodiscard]] uint64_t opening_time_ns() const override { return store_->opening_time_ns(); }
  [[nodiscard]] uint64_t opening_calendar_ns() const override { return opening_calendar_ns_; }
  [[nodiscard]] uint64_t saved_clock_ns() const override { return saved_clock_ns_; }

  void save_history(const LimitHistory& history) override {
    store_->save_history(history);
    follow_history();
  }

  void upgrade_format(const LimitHistory& history) override {
    store_->upgrade_format(history);
    follow_history();
  }

  void renumber(const LimitHistory& history) override {
    thread_.reset();
    files_.table = {};  // if this fails the table may have moved, and the live files stay for the next start
    store_->renumber(history);
    start_copying();
  }

  void note_time(uint64_t server_ns, uint64_t wall_ns) override {
    store_->note_time(server_ns, wall_ns);
    files_.stamp.server_ns = server_ns;
    files_.stamp.wall_ns = wall_ns;
    thread_->note_time(server_ns, wall_ns);
  }

  std::string keep_copy() override {
    std::string suffix = kKeptCopyStem + std::to_string(++kept_copy_number_);
    try {
      require_free_memory(table_bytes(), options_.bucket_count);
      store_->keep_copy_in(*live_, suffix);
      thread_->hurry();
    } catch (const std::runtime_error&) {
      live_->remove(kTableFileName + suffix);
      store_->keep_copy_in(*state_, suffix);
    }
    return suffix;
  }

  void prepare_to_start_over() override { store_->prepare_to_start_over(); }

  // The copy takes the history from the argument, so that it is right even if the live folder has no room for it.
  void start_over(const LimitHistory& history) override {
    const std::vector<uint64_t> words = encode_history(history, files_.stamp.history_revision);
    const std::span<const std::byte> bytes = std::as_bytes(std::span(words));
    files_.history.assign(bytes.begin(), bytes.end());
    files_.header.seed = history.seed();
    files_.header.checksum = checksum_of_record(files_.header);
    thread_->follow(files_);
    store_->start_over(history);
  }

 private:
  // Returns false unless the last server was killed, and nothing has touched the state folder since.
  bool resume_live_files(TableShape shape) {
    if (!origin_.is_tied() || !live_->has(kTableFileName) || live_->has(kStartingOverFileName)) return false;
    std::string cause = "that folder is another, or has been used or restored since";
    try {
      if (origin_.is_copied_to(*state_, StateCopy::stamp_in(*state_))) {
        store_ = open_file_store(options_, shape, live_, OnDamage::throw_damaged_state);
        note_opening(*store_);
        return true;
      }
    } catch (const DamagedState& damage) {
      cause = fmt::format("the live ones are damaged ({})", damage.what());
    }
    options_.warn(fmt::format("the buckets left in {} give way to those in {}, since {}", live_->shown_path(),
                              state_->shown_path(), cause));
    return false;
  }

  // A store of the state folder's own repairs, reshapes or sets aside what is there, as it would without --live-state.
  void load_saved_files(TableShape shape) {
    note_opening(*open_file_store(options_, shape, state_));
    discard_live_files();
    require_free_memory(shape.bytes(), options_.bucket_count);
    for (const char* name : {kHistoryFileName, kTableFileName}) {
      const std::optional<PlainFile> saved = state_->open_plain(name);
      if (!saved) state_->throw_missing(name);
      live_->replace(name, saved->size(), [&](std::span<std::byte> bytes) { saved->read(0, bytes); });
    }
    store_ = open_file_store(options_, shape, live_, OnDamage::throw_damaged_state);
    origin_.tie_to(*state_);
    copy_.mark();
  }

  void note_opening(const BucketStore& found) {
    opening_calendar_ns_ = found.opening_calendar_ns();
    saved_clock_ns_ = found.saved_clock_ns();
  }

  void discard_live_files() {
    origin_.untie();
    for (const std::string& name : live_->names()) {
      if (name.starts_with("buckets.") && name != LiveOrigin::kFileName) live_->remove(name);
    }
  }

  // Returns whether the history is another than before.
  bool read_live_files() {
    const auto file = live_->open(kHistoryFileName);
    if (!file) live_->throw_missing(kHistoryFileName);
    const std::span<const std::byte> history = file->bytes();
    files_.table = store_->table_file_bytes();
    std::memcpy(&files_.header, files_.table.data(), sizeof files_.header);
    if (std::equal(history.begin(), history.end(), files_.history.begin(), files_.history.end())) return false;
    files_.stamp.history_revision = decode_history(history).revision;
    files_.history.assign(history.begin(), history.end());
    return true;
  }

  void follow_history() {
    if (read_live_files()) thread_->follow(files_);
  }

  void start_copying() {
    read_live_files();
    thread_.emplace(
        copy_, files_, [this] { move_kept_copies(*live_, *state_); }, options_);
  }

  const StoreOptions options_;
  const std::shared_ptr<const StateFolder> state_;
  const std::shared_ptr<const StateFolder> live_;
  LiveOrigin origin_;
  StateCopy copy_;  // it and the origin belong to the thread while that runs
  std::unique_ptr<MappedStore> store_;
  uint64_t opening_calendar_ns_ = 0;
  uint64_t saved_clock_ns_ = 0;
  int kept_copy_number_ = 0;
  LiveFiles files_ = {};
  std::optional<CopyThread> thread_;
};

}  // namespace

std::unique_ptr<BucketStore> open_live_store(const StoreOptions& options, TableShape shape) {
  return std::make_unique<LiveStore>(options, shape);
}

}  // namespace sluice
