// What `sluice check --rls` and `sluice refund --rls` print.
#pragma once

#include "tools/check/rls_call.h"

namespace sluice {

// `is_from_files` tells that no server was asked.
void print_rls_text(const RlsCall& call, const RlsAnswer& answer, bool is_from_files);
void print_rls_json(const RlsCall& call, const RlsAnswer& answer, bool is_from_files);

}  // namespace sluice
