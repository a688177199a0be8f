#ifndef SPOOL_CLIENT_CLI_OUTPUT_H_
#define SPOOL_CLIENT_CLI_OUTPUT_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "client/cli/command.h"
#include "client/cli/failure.h"

namespace google::protobuf {
class Message;
}

namespace spool::cli {

// Writes to stdout at once, or throws.
void Print(std::string_view bytes);
// A message for the user, on stderr.
void Tell(std::string_view message);

// One line of JSON, without its newline.
std::string ToJson(const google::protobuf::Message& resource);
// A resource: as JSON, or with one field a line.
void Show(const Session& session, const google::protobuf::Message& resource);

// Aligned columns. They only widen, so a long list can be printed a page at a time.
class Table {
 public:
  using Row = std::vector<std::string>;

  void Add(Row row);
  // Prints the rows added since the last call.
  void Flush();

 private:
  std::vector<Row> rows_;
  std::vector<size_t> widths_;
};

// Prints every page of a list: `fetch(request)` gives a page, `items(page)` its resources, and
// `row(resource)` a row under `header`.
template <typename Request, typename Fetch, typename Items, typename ToRow>
void ShowPages(Session& session, Request request, Fetch fetch, Items items, Table::Row header,
               ToRow row) {
  Table table;
  if (!session.json) table.Add(std::move(header));
  do {
    const auto page = Must((session.Admin().*fetch)(request));
    std::string lines;
    for (const auto& item : items(page)) {
      if (session.json) {
        lines += ToJson(item) + '\n';
      } else {
        table.Add(row(item));
      }
    }
    Print(lines);
    table.Flush();
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
}

}  // namespace spool::cli

#endif  // SPOOL_CLIENT_CLI_OUTPUT_H_
