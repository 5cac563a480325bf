#include <fmt/core.h>

#include "io/cluster/frames.h"
#include "io/pools/journal_rows.h"
#include "io/pools/ledger_columns.h"
#include "io/state/file_format.h"
#include "io/tenants/journal_rows.h"
#include "io/tenants/tenant_store.h"
#include "tools/commands.h"

namespace sluice {
namespace {

// Operators compare this output between releases, so a line must change only when its version does.
int print_formats() {
  fmt::print("buckets {}\n", kFormatVersion);
  fmt::print("pools {}\n", pools::kSchemaVersion);
  fmt::print("tenants {}\n", kTenantSchemaVersion);
  fmt::print("pools-journal {}\n", pools::journal_subject().format_version);
  fmt::print("tenants-journal {}\n", tenant_journal_subject().format_version);
  fmt::print("peer-protocol {}\n", cluster::kProtocolVersion);
  return kExitSuccess;
}

}  // namespace

Command formats_command() {
  return {"formats", "Print the versions of the stored formats and of the peer protocol", {}, print_formats};
}

}  // namespace sluice
