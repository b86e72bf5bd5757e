// Prints standard input with the matches of some regexes masked.
//
//   redact 127.0.0.1:50051 '\d{4}' '\S+@\S+' < notes.txt

#include <iostream>
#include <iterator>
#include <string>
#include <string_view>

#include "warpstring/client.h"
#include "warpstring/error_detail.h"
#include "warpstring/rows.h"

namespace {

int Fail(const absl::Status& status) {
  if (const auto detail = warpstring::client::GetErrorDetail(status)) {
    std::cerr << detail->reason() << ": ";
  }
  std::cerr << status.message() << "\n";
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::cerr << "usage: redact ADDRESS REGEX... < FILE\n";
    return 2;
  }
  const auto client = warpstring::Client::Create({.address = argv[1]});
  if (!client.ok()) return Fail(client.status());

  warpstring::v1::TransformRequest request;
  warpstring::v1::Replace& replace = *request.add_steps()->mutable_replace();
  for (int i = 2; i < argc; ++i) replace.mutable_patterns()->add_regexes(argv[i]);
  replace.add_replacements()->set_mask("*");

  // The library cuts large text into pieces, and joins their replies.
  const std::string text(std::istreambuf_iterator<char>(std::cin), {});
  const auto response = client->Transform(request, {.lines = text});
  if (!response.ok()) return Fail(response.status());

  const auto rows = warpstring::client::ViewRows(response->output());
  if (!rows.ok()) return Fail(rows.status());
  for (const std::string_view row : *rows) std::cout << row << "\n";
  return 0;
}
