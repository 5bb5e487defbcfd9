// Keeps one stored item from stopping a server's background work, or the server itself.
#pragma once

#include "server/store/database.h"
#include "server/store/stored_enums.h"

namespace warpwatch {

// One step of background work on one stored item.
struct ItemStep {
  ItemKind kind;
  std::int64_t item;
  std::function<absl::Status()> work;
  // Records in the item, where users will see it, that the farm has given it up and why.
  std::function<void(Transaction&, const std::string& error)> set_aside;
};

// Does the work, unless the item is waiting for a retry or has been set aside. Work that fails,
// throws or ends the process is retried after 1, 4 and 16 seconds, and then the item is set aside.
// UNAVAILABLE is not the item's fault, and does not count.
absl::Status TryStep(Database& database, const ItemStep& step);

}  // namespace warpwatch
