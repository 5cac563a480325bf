// One Redis connection: its stream of commands, and its transaction.
#include "io/protocol/redis/codec.h"

#include <optional>

#include "io/base/append.h"
#include "io/protocol/redis/commands.h"
#include "tables/hash.h"

namespace sluice {
namespace {

constexpr size_t kMaxTransactionBytes = 4 * 1024 * 1024;

void write_array_header(const ReplySlot& reply, const Batch&, Buffer& out) { append(out, "*", reply.tag, "\r\n"); }

struct Transaction {
  Buffer commands;  // the queued commands, still in their wire form
  uint64_t count = 0;
  bool is_aborted = false;  // a command was refused, so EXEC runs none
};

class RedisCodec final : public Codec {
 public:
  size_t read(std::string_view input, Batch& batch) override {
    RedisCommand command;
    size_t used = 0;
    run_executed(command, batch);
    while (!batch.full() && input.size() - used >= needed_bytes_) {
      const std::string_view rest = input.substr(used);
      const RedisParse parse = parse_redis_command(rest, command);
      if (parse.status == RedisParse::Status::incomplete) {
        needed_bytes_ = parse.bytes;
        break;
      }
      if (parse.status != RedisParse::Status::complete) {
        ++batch.malformed_count;
        batch.add(ReplySlot{.text = parse.error, .close = true});
        return input.size();
      }
      needed_bytes_ = 1;
      used += parse.bytes;
      if (command.count > 0 && !take(command, rest.substr(0, parse.bytes), batch)) return input.size();
    }
    return used;
  }

  [[nodiscard]] std::string refusal(std::string_view cause) const override {
    return "-ERR " + std::string(cause) + "\r\n";
  }

  [[nodiscard]] bool is_within_transaction() const override { return static_cast<bool>(open_); }

  [[nodiscard]] size_t held_bytes() const override {
    return (open_ ? open_->commands.capacity() : 0) + executed_.capacity();
  }

 private:
  // Runs or queues one command, whose wire form is `bytes`. Returns false if the connection is to close.
  bool take(RedisCommand& command, std::string_view bytes, Batch& batch) {
    // Nearly all traffic is a plain ADMIT, so that skips the search of the table of commands.
    if (command.words[0] == "ADMIT" && command.count == 4 && !open_) {
      redis_admit(command, session_, batch);
      return true;
    }
    const auto is = [&](std::string_view name) { return equal_folded(command.words[0], name); };
    if (is("QUIT")) {
      batch.add(ReplySlot{.text = "+OK\r\n", .close = true});
      return false;
    }
    if (is("MULTI")) {
      begin(batch);
    } else if (is("EXEC")) {
      execute(batch);
      run_executed(command, batch);
    } else if (is("DISCARD")) {
      discard(batch);
    } else if (is("RESET")) {
      reset(command, batch);
    } else if (open_) {
      enqueue(command, bytes, batch);
    } else {
      run(command, batch);
    }
    return true;
  }

  void run(const RedisCommand& command, Batch& batch) {
    if (const RedisHandler handler = find_redis_handler(command, batch)) handler(command, session_, batch);
  }

  void begin(Batch& batch) {
    if (open_) return add_redis_error("-ERR MULTI calls can not be nested\r\n", batch);
    open_.emplace();
    batch.add(ReplySlot{.text = "+OK\r\n"});
  }

  void enqueue(const RedisCommand& command, std::string_view bytes, Batch& batch) {
    if (find_redis_handler(command, batch) == nullptr) {
      open_ = Transaction{.is_aborted = true};
    } else if (open_->commands.size() + bytes.size() > kMaxTransactionBytes) {
      open_ = Transaction{.is_aborted = true};
      add_redis_error("-ERR a transaction is longer than 4194304 bytes; pipeline without MULTI instead\r\n", batch);
    } else {
      if (!open_->is_aborted) open_->commands.append(bytes);
      ++open_->count;
      batch.add(ReplySlot{.text = "+QUEUED\r\n"});
    }
  }

  void execute(Batch& batch) {
    if (!open_) return add_redis_error("-ERR EXEC without MULTI\r\n", batch);
    if (open_->is_aborted) {
      batch.add(ReplySlot{.text = "-EXECABORT Transaction discarded because of previous errors.\r\n"});
    } else {
      batch.add(ReplySlot{.write = write_array_header, .tag = open_->count});
      executed_ = std::move(open_->commands);
    }
    open_.reset();
  }

  void discard(Batch& batch) {
    if (!open_) return add_redis_error("-ERR DISCARD without MULTI\r\n", batch);
    open_.reset();
    batch.add(ReplySlot{.text = "+OK\r\n"});
  }

  void reset(const RedisCommand& command, Batch& batch) {
    if (command.count > 1) {
      if (open_) open_ = Transaction{.is_aborted = true};
      return add_redis_error("-ERR wrong number of arguments; use RESET\r\n", batch);
    }
    open_.reset();
    session_ = {};
    batch.add(ReplySlot{.text = "+RESET\r\n"});
  }

  // Runs the commands of a transaction after its EXEC. It stops early only when the batch is full, and a full batch
  // also stops read(), so no later command can overtake them.
  void run_executed(RedisCommand& command, Batch& batch) {
    while (!executed_.empty() && !batch.full()) {
      const size_t bytes = parse_redis_command(executed_.view(), command).bytes;
      run(command, batch);
      ++batch.extra_reply_count;  // it is a part of the reply to EXEC
      executed_.consume(bytes);
      if (executed_.empty()) executed_ = {};
    }
  }

  size_t needed_bytes_ = 1;  // the input must be this long before parsing is tried again
  RedisSession session_;
  std::optional<Transaction> open_;
  Buffer executed_;  // the commands of an executed transaction that have not yet fitted into a batch
};

}  // namespace

std::unique_ptr<Codec> make_redis_codec() { return std::make_unique<RedisCodec>(); }

}  // namespace sluice
