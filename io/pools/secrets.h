// The secrets in a scale set's document, which go to provisioners and to nobody else. They are known by their names.
#pragma once

#include <nlohmann/json_fwd.hpp>

namespace sluice::pools {

void remove_secrets(nlohmann::json& document);

// Moves each secret of `stored` into `given`, if `given` has the object that held it but no value for it. A client can
// thus write back what it read, and lose nothing. Throws Refusal if it cannot tell which element of an array held one.
void keep_secrets(nlohmann::json& given, nlohmann::json& stored);

// The same for a merge patch, which by itself keeps what it does not name, except within the arrays that it replaces.
void keep_secrets_in_arrays(nlohmann::json& patch, nlohmann::json& stored);

}  // namespace sluice::pools
