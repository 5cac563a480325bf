#include "tools/input/read_options.h"

#include <fmt/format.h>

#include "io/base/text.h"

namespace sluice {

std::vector<std::string> UnusedRows::sentences(std::string_view rows_are) const {
  std::vector<std::string> sentences;
  if (passed_over > 0) {
    sentences.push_back(fmt::format("Passed over, as they are not {}: {} {}.", rows_are, with_commas(passed_over),
                                    passed_over == 1 ? "entry" : "entries"));
  }
  if (skipped == 1) sentences.push_back(fmt::format("Skipped 1 bad row, at {}.", first_skipped));
  if (skipped > 1) {
    sentences.push_back(fmt::format("Skipped {} bad rows. The first is at {}.", with_commas(skipped), first_skipped));
  }
  if (!useless_files.empty()) {
    sentences.push_back(fmt::format("{} of the files had no {}. The first is {}.", with_commas(useless_files.size()),
                                    rows_are, useless_files.front()));
  }
  if (!files_of_day_counts.empty()) {
    const size_t others = files_of_day_counts.size() - 1;
    sentences.push_back(fmt::format(
        "The times in {}{} were read as seconds. If they are a spreadsheet's count of days, save them as text such as "
        "2024-01-31 13:48:37.",
        printable(files_of_day_counts.front()), others > 0 ? fmt::format(" and {} more", with_commas(others)) : ""));
  }
  return sentences;
}

}  // namespace sluice
