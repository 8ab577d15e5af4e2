#pragma once

#include "pipeline/stream_definition.h"

namespace forebay::pipeline {

// Checks the brokers, the topics, the registry and the schema. Throws kInvalid with the fix.
kafka::Preflight CheckStream(const StreamDefinition& stream, const std::stop_token& stop);

// What a stream's first messages would become, by table, dead letters included. Nothing is stored or confirmed.
std::map<std::string, formats::TableChanges> PreviewStream(const StreamDefinition& stream, const std::stop_token& stop);

}  // namespace forebay::pipeline
