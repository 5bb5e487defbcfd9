#include "client/commands/command.h"

#include <absl/strings/numbers.h>

#include "client/console/console.h"
#include "client/local/local_farm.h"
#include "lib/files/locations.h"
#include "lib/report/ci.h"
#include "lib/report/csv.h"
#include "lib/report/html_report.h"
#include "lib/report/json.h"

namespace warpwatch {

absl::StatusOr<Connection> Invocation::Connect() const {
  if (!local()) return Connection(server, token);
  const LocalFarm farm(Home());
  RETURN_IF_ERROR(farm.Up(LocalFarm::kKeepRunning));
  return farm.Connect();
}

std::function<absl::Status()> Invocation::KeepAlive() const {
  if (!local()) return absl::OkStatus;
  return [farm = LocalFarm(Home())] { return farm.Revive(); };
}

void Invocation::Print(const google::protobuf::Message& result, const std::string& text) const {
  SetLiveLine("");
  fmt::print("{}", format == Format::kJson ? ToJson(result) : text);
  std::fflush(stdout);
}

absl::Status Invocation::PrintReport(const v1::GetReportResponse& report, const std::string& text,
                                     const FailOn& fail_on) const {
  std::string rendered = text;
  if (format == Format::kMarkdown) {
    rendered = ToMarkdown(report);
  } else if (format == Format::kJunit) {
    rendered = ToJunit(report, fail_on);
  } else if (format == Format::kCsv) {
    rendered = ToCsv(report.comparisons());
  } else if (format == Format::kHtml) {
    ASSIGN_OR_RETURN(rendered, ToHtml(report));
  }
  Print(report, rendered);
  // These formats have no place for the notes, which may say what was not checked.
  if (format == Format::kJunit || format == Format::kCsv) {
    for (const std::string& note : report.notes()) TellText(note);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::int64_t> JobArgument::Number(const Invocation& invocation) const {
  if (std::int64_t number = 0; absl::SimpleAtoi(text_, &number)) return number;
  if (Lower(text_) != "last") return BadInput("\"{}\" is neither a job's number nor last", text_);
  v1::ListJobsRequest request;
  request.set_limit(1);
  ASSIGN_OR_RETURN(const auto newest, invocation.Call(request));
  if (newest.jobs().empty()) return BadInput("there is no job yet; `warpwatch submit` makes one");
  return newest.jobs(0).job();
}

Strings Trimmed(const Strings& words) {
  Strings trimmed;
  for (const std::string& word : words) {
    if (!Trim(word).empty()) trimmed.emplace_back(Trim(word));
  }
  return trimmed;
}

std::string RoleWord(v1::Role role) {
  return Lower(v1::Role_Name(role).substr(std::string_view("ROLE_").size()));
}

}  // namespace warpwatch
