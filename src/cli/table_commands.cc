#include <fstream>

#include "base/error.h"
#include "base/secret.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace forebay::cli {

void ListTables(const ServerLocation& server, bool json) {
  const Json tables = ApiClient(server).Call("GET", "tables");
  if (json) {
    PrintJson(tables);
    return;
  }
  std::vector<std::vector<std::string>> rows{{"TABLE", "COLUMNS", "STORED ROWS", "FILES", "SOURCE"}};
  for (const Json& table : tables) {
    rows.push_back({table.at("name"), std::to_string(table.at("columns").size()),
                    WithSeparators(table.at("stored_rows")), WithSeparators(table.at("files")), table.at("source")});
  }
  PrintColumns(rows);
}

void DropTable(const ServerLocation& server, const std::string& name) {
  ApiClient(server).Call("DELETE", "table", {{"name", name}});
  PrintLine(std::format("Dropped {}.", name));
}

void ExportTable(const ServerLocation& server, const std::string& name, const std::filesystem::path& file) {
  if (file.extension() != ".parquet")
    Fail(ErrorKind::kInvalid, "Tables are exported as Parquet. Give a file whose name ends in .parquet.");
  // A failed export leaves an older file of that name as it was.
  const std::filesystem::path partial = std::format("{}.{}", file.string(), RandomHex(4));
  try {
    std::ofstream out(partial, std::ios::binary);
    const auto check = [&] {
      if (!out) FailWithErrno("Cannot write " + file.string());
    };
    check();
    ApiClient(server).Send(
        {.method = "GET", .path = "table/rows", .parameters = {{"name", name}}, .sink = [&](std::string_view bytes) {
           out << bytes;
           check();
         }});
    out.close();
    check();
    std::filesystem::rename(partial, file);
  } catch (...) {
    std::error_code ignored;
    std::filesystem::remove(partial, ignored);
    throw;
  }
}

}  // namespace forebay::cli
