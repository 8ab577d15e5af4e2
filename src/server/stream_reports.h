#pragma once

#include "base/json.h"
#include "pipeline/service.h"

// What the API says about streams. It never holds a secret.
namespace forebay::server {

Json ReportStreams(pipeline::Service& service);
Json ReportNewStream(const pipeline::AddedStream& added);
Json ReportPreview(const std::map<std::string, formats::TableChanges>& tables, size_t most_rows);

}  // namespace forebay::server
