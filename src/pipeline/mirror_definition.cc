#include "pipeline/mirror_definition.h"

#include "base/json.h"

namespace forebay::pipeline {

std::string MirrorDefinition::Serialize() const {
  Json tables = Json::array();
  for (const postgres::RelationName& table : source.selection.names) {
    tables.push_back({{"schema", table.schema}, {"table", table.table}, {"written", table.written}});
  }
  return Json{{"kind", "mirror"},
              {"url", source.url},
              {"tables", tables},
              {"publication", source.selection.publication},
              {"own_publication", source.selection.own_publication},
              {"slot", source.slot},
              {"own_slot", source.own_slot},
              {"copy_connections", copy_connections}}
      .dump();
}

MirrorDefinition MirrorDefinition::Deserialize(const std::string& name, std::string_view text) {
  const Json json = Json::parse(text);
  MirrorDefinition mirror{
      .name = name,
      .source = {.url = json.at("url"),
                 .selection = {.publication = json.at("publication"), .own_publication = json.at("own_publication")},
                 .slot = json.at("slot"),
                 .own_slot = json.at("own_slot")},
      .copy_connections = json.at("copy_connections")};
  for (const Json& table : json.at("tables")) {
    mirror.source.selection.names.push_back({table.at("schema"), table.at("table"), table.at("written")});
  }
  return mirror;
}

}  // namespace forebay::pipeline
