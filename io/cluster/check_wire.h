// Checks on their way to the leader, and answers on their way back. Unlike the native protocol, this carries all that
// a decision needs, and names what a check has in common with the one before it only once.
#pragma once

#include <span>
#include <vector>

#include "io/cluster/frames.h"
#include "sluice/check.h"
#include "tables/limits/policy_table.h"

namespace sluice::cluster {

// A policy that `policies` lacks goes with no name. So the leader finds it unknown too, even just after a reload, and
// charges nothing for which this node could not write a reply.
void put_checks(Buffer& out, std::span<const Check> checks, const PolicyTable& policies);
// The names point into the reader's bytes. A fault marks the reader as failed.
void get_checks(wire::Reader& reader, std::vector<Check>& checks);

void put_answers(Buffer& out, std::span<const Answer> answers);
// Reads as many as `answers` is long.
void get_answers(wire::Reader& reader, std::span<Answer> answers);

}  // namespace sluice::cluster
