#include "io/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "io/base/text.h"

namespace sluice {
namespace {

void write(spdlog::level::level_enum level, std::string_view message) {
  static spdlog::logger logger("sluice", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger.log(level, spdlog::string_view_t(printable(message)));
}

}  // namespace

void log_info(std::string_view message) { write(spdlog::level::info, message); }
void log_warning(std::string_view message) { write(spdlog::level::warn, message); }

}  // namespace sluice
