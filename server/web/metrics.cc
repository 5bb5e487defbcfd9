// The /metrics page: the farm's gauges in the Prometheus text format.
#include <absl/strings/str_replace.h>

#include "server/store/gauges.h"
#include "server/web/pages.h"

namespace warpwatch {

Page MetricsPage(const PageRequest& request) {
  static const std::map<std::string, const char*> kHelp = {
      {"database_bytes", "The size of the database."},
      {"deliveries_waiting", "Webhook messages that are not yet delivered."},
      {"gpus", "GPUs of online workers."},
      {"last_night_timestamp_seconds",
       "The start time of the latest completed sweep run, or 0 if there is none."},
      {"longest_wait_seconds", "The age of the oldest queued task."},
      {"regressions", "The number of regressions."},
      {"tasks_queued", "Tasks that are waiting for a worker."},
      {"tasks_running", "Tasks that are running on a worker."},
      {"workers", "Workers that have registered."}};
  ASSIGN_OR_RETURN(std::vector<Gauge> gauges, ReadGauges(request.site.database));
  ASSIGN_OR_RETURN(const auto fleet, ListWorkers(request.site.database));
  double online = 0, gpus = 0, out_of_service = 0;
  for (const v1::Worker& worker : fleet) {
    if (!worker.online()) continue;
    ++online;
    gpus += worker.inventory().gpus_size();
    for (const v1::IdleGpu& idle : worker.standing().idle_gpus())
      out_of_service += idle.out_of_service() ? 1 : 0;
  }
  gauges.insert(gauges.end(),
                {{"workers", "state", "online", online},
                 {"workers", "state", "offline", static_cast<double>(fleet.size()) - online},
                 {"gpus", "state", "in_service", gpus - out_of_service},
                 {"gpus", "state", "out_of_service", out_of_service}});
  std::string text, previous_name;
  for (const Gauge& gauge : gauges) {
    if (gauge.name != previous_name)
      text += fmt::format("# HELP warpwatch_{0} {1}\n# TYPE warpwatch_{0} gauge\n", gauge.name,
                          kHelp.at(gauge.name));
    previous_name = gauge.name;
    const std::string value =
        absl::StrReplaceAll(gauge.label_value, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}});
    const std::string labels =
        gauge.label.empty() ? "" : fmt::format("{{{}=\"{}\"}}", gauge.label, value);
    text += fmt::format("warpwatch_{}{} {}\n", gauge.name, labels, gauge.value);
  }
  return HttpResponse{.type = "text/plain; version=0.0.4; charset=utf-8", .body = text};
}

}  // namespace warpwatch
