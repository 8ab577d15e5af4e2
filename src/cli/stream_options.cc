#include "cli/stream_options.h"

#include <CLI/CLI.hpp>
#include <ranges>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/stream_commands.h"

namespace forebay::cli {
namespace {

using Texts = std::vector<std::string>;

// Options that each set the member of a JSON object that has their name.
class JsonOptions final {
 public:
  JsonOptions(CLI::App& app, Json& object) : app_(app), object_(object) {}

  CLI::Option* Text(const std::string& name, const std::string& type, const std::string& help) {
    return Each(name, type, help, [](Json& member, const std::string& text) { member = text; })
        ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  }
  void Number(const std::string& name, const std::string& help) {
    app_.add_option_function<int>(
            "--" + name, [&object = object_, member = Member(name)](int number) { object[member] = number; }, help)
        ->type_name("N")
        ->group(group);
  }
  // The server may run in another folder.
  void Path(const std::string& name, const std::string& help) {
    Each(name, "FILE", help,
         [](Json& member, const std::string& path) { member = std::filesystem::absolute(path).string(); });
  }
  void List(const std::string& name, const std::string& help) {
    Each(name, "LIST", help, [](Json& member, const std::string& list) {
      for (const std::string& item : Split(list, ',')) member.push_back(item);
    });
  }
  CLI::Option* Each(const std::string& name, const std::string& type, const std::string& help,
                    std::function<void(Json&, const std::string&)> set, const std::string& member = "") {
    const auto set_all = [&object = object_, key = member.empty() ? Member(name) : member,
                          set = std::move(set)](const Texts& texts) {
      for (const std::string& text : texts) set(object[key], text);
      return true;
    };
    return app_.add_option("--" + name, CLI::callback_t(set_all), help)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
        ->type_name(type)
        ->group(group);
  }

  static Texts Split(std::string_view text, char separator) {
    Texts items;
    for (const auto item : text | std::views::split(separator)) {
      if (!Trim(std::string_view(item)).empty()) items.emplace_back(Trim(std::string_view(item)));
    }
    return items;
  }

  std::string group;

 private:
  static std::string Member(std::string name) {
    std::ranges::replace(name, '-', '_');
    return name;
  }

  CLI::App& app_;
  Json& object_;
};

// The text is not repeated in the message, since it may be a password.
void SetPair(Json& object, std::string_view pair, std::string_view option) {
  const size_t equals = pair.find('=');
  if (equals == std::string_view::npos) Fail(ErrorKind::kInvalid, "Write each entry of {} as NAME=VALUE.", option);
  object[std::string(Trim(pair.substr(0, equals)))] = Trim(pair.substr(equals + 1));
}

void ReadProperties(Json& properties, const std::string& file) {
  std::string text = ReadFile(file);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  properties = properties.is_null() ? Json::object() : properties;
  for (const std::string& line : JsonOptions::Split(text, '\n')) {
    if (!line.starts_with('#') && !line.starts_with('!')) SetPair(properties, line, "--properties-file");
  }
}

CLI::Option* AddTableOptions(JsonOptions& options) {
  options.group = "Table";
  CLI::Option* table = options.Text("table", "DB.TABLE", "Where rows go. With {topic} in it, each topic gets a table");
  options.List("key", "Keep one row for each key, assembled from partial messages");
  options.Text("sequence", "COLUMN", "An integer or time that decides, column by column, which message is newer");
  options.Text("operation", "FIELD", "Messages are whole rows, and this field says insert, update or delete");
  options.Text("columns", "TEXT", "Declared types, such as \"ts DateTime64, n Int32\". Other fields are inferred");
  options.List("metadata", "Any of topic,partition,offset,key,headers,event_time,ingest_time");
  options.Number("max-columns", "Fields past this many go to the JSON column _extra [500]");
  options.group = "Shaping, in this order, with paths such as user.address.city";
  options.List("drop", "Fields that are never stored");
  options.Text("explode", "PATH", "One row for each element of this array");
  options.List("select", "Keep only these fields");
  options.List("flatten", "Objects whose fields become columns");
  options.Each("rename", "OLD=NEW,...", "New names for columns", [](Json& names, const std::string& list) {
    for (const std::string& pair : JsonOptions::Split(list, ',')) SetPair(names, pair, "--rename");
  });
  options.group = "Tables without a key";
  options.Text("partition-by", "PERIOD", "hour, day or month");
  options.Text("time-column", "COLUMN",
               "What dates a row. Retention can be added later only if there is one [_event_time]");
  options.List("order-by", "The sort order in SQL [arrival]");
  options.Number("lake-days", "How long rows stay in the lake [for ever]");
  options.Number("sql-days", "How long rows stay in ClickHouse [for ever]");
  return table;
}

void ReadRoute(Json& routes, const std::string& text) {
  Json route;
  CLI::App app;
  JsonOptions options(app, route);
  AddTableOptions(options)->required();
  app.add_option_function<std::string>("value", [&](const std::string& value) { route["value"] = value; })->required();
  try {
    app.parse(text);
  } catch (const CLI::ParseError& error) {
    Fail(ErrorKind::kInvalid, "Write a route as 'VALUE --table DB.TABLE', and then any options of that table. {}",
         error.what());
  }
  routes.push_back(std::move(route));
}

// Returns the option --table.
CLI::Option* AddDefinitionOptions(CLI::App& app, Json& definition) {
  JsonOptions options(app, definition);
  options.group = "Kafka";
  options.Text("brokers", "HOST:PORT,...", "Some of the cluster's brokers")->required();
  options.List("topics", "The topics");
  options.Text("topic-pattern", "REGEX", "Every topic whose whole name matches, later ones too");
  options.Text("start", "WHERE", "oldest, newest, a time, or group:NAME for that group's offsets [oldest]");
  options.Text("group", "NAME", "The consumer group that offsets are mirrored to [a new one]");
  options.Each("properties-file", "FILE", "librdkafka's properties, one NAME=VALUE a line", ReadProperties,
               "properties");
  options.Each(
      "property", "NAME=VALUE", "One such property, as for TLS or SASL",
      [](Json& properties, const std::string& pair) { SetPair(properties, pair, "--property"); }, "properties");
  options.group = "Format";
  options.Text("format", "FORMAT", "avro, json, raw, debezium or canal")->required();
  options.Text("registry", "URL", "A Schema Registry, with its login if it has one");
  options.Path("registry-ca", "The authority that signed the registry's certificate");
  options.Path("registry-cert", "A client certificate for the registry");
  options.Path("registry-key", "Its key");
  options.Text("registry-token", "TOKEN", "A bearer token for the registry");
  options.Each("schema", "FILE", "An Avro schema, in place of a registry",
               [](Json& schema, const std::string& file) { schema = ReadFile(file); });
  CLI::Option* table = AddTableOptions(options);
  options.group = "Routing";
  options.Text("route-by", "PATH", "The field that picks a message's table. What no route takes goes to --table");
  options.Each("route", "TEXT", "Such as 'paid --table shop.payments --key id', with any options of a table", ReadRoute,
               "routes");
  return table;
}

struct Arguments {
  std::string name;
  Json definition;
  int rows = 5;
  bool replace = false;
  bool overwrite = false;
  bool json = false;
};

}  // namespace

void AddStreamOptions(CLI::App& app, const ServerLocation& server) {
  const auto args = std::make_shared<Arguments>();
  CLI::App* stream =
      app.add_subcommand("stream", "Add, preview, list and remove streams of Kafka topics")->require_subcommand(1);
  const auto named = [&](const std::string& command, const std::string& help, const auto& run) {
    CLI::App* subcommand = stream->add_subcommand(command, help);
    subcommand->add_option("name", args->name, "The stream's name")->required();
    return subcommand->callback([args, &server, run] { run(server, args->name); });
  };

  CLI::App* add = named("add", "Check the topics, and start to load them into tables",
                        [args](const ServerLocation& location, const std::string& name) {
                          AddStream(location, name, args->definition, args->replace);
                        });
  add->add_flag("--replace", args->replace, "Change a stream that exists. It keeps its position and its tables");
  AddDefinitionOptions(*add, args->definition)->required();
  add->footer(
      "Example: forebay stream add clicks --table web.clicks --brokers kafka:9092 --topics clicks --format json");

  CLI::App* peek =
      stream->add_subcommand("peek", "Show the columns and rows that a stream would give, and store nothing");
  peek->add_option("--rows", args->rows, "How many to show")->capture_default_str();
  peek->add_flag("--json", args->json, "Print JSON");
  AddDefinitionOptions(*peek, args->definition);
  peek->callback([args, &server] {
    args->definition.emplace("table", "peek.rows");
    PeekStream(server, args->definition, args->rows, args->json);
  });

  CLI::App* list = stream->add_subcommand("list", "List the streams");
  list->add_flag("--json", args->json, "Print JSON");
  list->callback([args, &server] { ListStreams(server, args->json); });

  named("remove", "Stop a stream. Its tables stay", RemoveStream);
  named("resume", "Accept that messages are lost, and go on after them", ResumeStream);
  named("replay", "Try the dead letters again", [args](const ServerLocation& location, const std::string& name) {
    ReplayStream(location, name, args->overwrite);
  })->add_flag("--overwrite", args->overwrite, "In a keyed table, let them overwrite what came after them");
}

}  // namespace forebay::cli
