#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <utility>

namespace forebay {

// One number line for the whole catalog. Each change has a place on it, and a commit is known by its last place.
enum class Version : int64_t {};
enum class TableId : int64_t {};
enum class GenerationId : int64_t {};
enum class RunId : int64_t {};

inline Version operator+(Version version, int64_t steps) { return Version{std::to_underlying(version) + steps}; }

inline constexpr GenerationId kNoGeneration{0};

struct TableName {
  std::string database;
  std::string table;

  [[nodiscard]] std::string ToString() const { return database + "." + table; }
  auto operator<=>(const TableName&) const = default;
};

namespace catalog {

// Something that feeds tables, such as a mirror. The catalog does not look into its texts.
struct Source {
  std::string name;
  std::string definition;
  int64_t epoch = 0;     // Only the writer that holds this number may commit.
  std::string identity;  // What `position` is a position in.
  std::string position;  // Empty until the first commit under this identity.
};

struct Table {
  TableId id{};
  TableName name;
  std::string source;        // Empty if nothing feeds it.
  std::string source_state;  // The source's own notes on it.
  GenerationId visible{};    // What readers see.
  GenerationId head{};       // What takes changes. It differs from `visible` during a copy.
  Version changed{};         // When anything that a follower cares about last happened.
};

struct Generation {
  GenerationId id{};
  TableId table{};
  std::string schema;
  Version base{};          // The version of its copied rows, below all its changes.
  Version visible_from{};  // Zero until it is whole.
  int64_t retired_at = 0;  // Wall time at which it was replaced.
  std::string doubt;       // If not empty, why its rows cannot be trusted.
};

// These numbers are stored.
enum class RunKind : uint8_t {
  kCopied = 0,      // Rows of the generation's first state.
  kChanges = 1,     // Changes with whole rows.
  kUnresolved = 2,  // Changes that depend on earlier rows.
  kMerged = 3,      // Changes with whole rows, from several commits.
};

// Rows of one generation, sorted by key and then by version. Its runs of changes have disjoint version ranges.
struct Run {
  RunId id{};
  GenerationId generation{};
  RunKind kind{};
  Version first{};  // A copied run has one place, which orders it among the other copied runs.
  Version last{};
  Version base{};  // A row's version is this plus its ordinal.
  int64_t rows = 0;
  int64_t bytes = 0;  // In memory, decoded.
  uint64_t checksum = 0;
  std::string min_key;  // In an append table, which has no key, these bound the rows' times.
  std::string max_key;
  std::string file;  // Empty if the catalog holds the rows.
};

}  // namespace catalog
}  // namespace forebay
