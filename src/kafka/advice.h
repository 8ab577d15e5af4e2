#pragma once

#include <string>
#include <string_view>

namespace forebay::kafka {

// Says that the brokers cannot be used, with librdkafka's `cause`, which may be empty, and the likely fix.
std::string DescribeOutage(std::string_view brokers, std::string_view cause);

std::string DescribeDeniedTopic(std::string_view topic);

}  // namespace forebay::kafka
