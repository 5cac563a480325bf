# cmake -DINPUT=azure.toml -DOUTPUT=azure_rows.inc -P EmbedCatalogue.cmake
#
# Rewrites the catalogue as C++ initialisers, so that the engine needs no TOML parser. Each key becomes a designator, so
# the compiler refuses a key that is unknown or out of order.

file(READ "${INPUT}" text)
string(REGEX REPLACE "#[^\n]*\n" "" text "${text}")
string(REGEX REPLACE "{ refill = ([0-9]+), capacity = ([0-9]+) }" "Limit{\\1, \\2}" text "${text}")
string(REGEX REPLACE "methods = \\[(\"[A-Z]+\")\\]" "method = \\1" text "${text}")
string(REGEX REPLACE "\n([a-z_]+ = [^\r\n]+)" " .\\1," text "${text}")
string(REGEX REPLACE "\\[policy\\.([A-Za-z]+)\\]([^\n]*)" "{.name = \"\\1\",\\2}," text "${text}")

string(FIND "${text}" "[[route]]" first_route)
string(SUBSTRING "${text}" 0 ${first_route} policies)
string(SUBSTRING "${text}" ${first_route} -1 routes)
string(REGEX REPLACE "\\[\\[route\\]\\]([^\n]*)" "{\\1}," routes "${routes}")

file(WRITE "${OUTPUT}" "constexpr PolicyRow kPolicyRows[] = {${policies}};\nconstexpr RouteRow kRouteRows[] = {${routes}};\n")
