// The parts of the pages that `simulate` and `size` write.
#pragma once

#include <span>
#include <string>

#include "engine/pool_sizing/sizing.h"
#include "tools/pool/study.h"

namespace sluice::pools {

void add_table_and_conditions(HtmlReport& report, const Study& study, const TextTable& table);

// The cheapest pools around the first of the choices, which is marked.
Plot cost_plot(const Study& study, const Sizing& sizing);

// Plots the demand, each pool's ready machines, and the cold starts. `names` is empty for a single pool.
void add_timelines(HtmlReport& report, const Study& study, std::span<const PoolSpec> pools,
                   std::span<const std::string_view> names = {});

}  // namespace sluice::pools
