// The `webhook` subcommands.
#include <unistd.h>

#include "client/commands/command.h"
#include "lib/report/table.h"
#include "warpwatch/v1/admin_service.pb.h"

namespace warpwatch {
namespace {

class WebhookAdd {
 public:
  void Declare(Options& options) {
    options.Add("URL", "", url_,
                "The URL that receives a POST for each regression and each sweep run");
    options.Add("--slack", slack_, "Use Slack's message format, which Mattermost also accepts");
    options.Add("--suite", "NAME", suite_, "Only send messages about this suite");
    options.SetExamples("  warpwatch webhook add https://hooks.example.org/T0/B0/secret --slack");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    v1::AddWebhookRequest request;
    request.mutable_webhook()->set_url(ValidText(Trim(url_)));
    request.mutable_webhook()->set_slack(slack_);
    request.mutable_webhook()->set_suite(ValidText(suite_));
    ASSIGN_OR_RETURN(const auto added, invocation.Call(request));
    invocation.Print(
        added,
        fmt::format(
            "Added webhook {}. Its messages are signed with this secret, shown only once:\n{}\n",
            added.webhook(), added.secret()));
    return 0;
  }

 private:
  std::string url_, suite_;
  bool slack_ = false;
};

struct WebhookList {
  static void Declare(Options& options) { options.SetExamples("  warpwatch webhook list"); }

  static absl::StatusOr<int> Run(const Invocation& invocation) {
    ASSIGN_OR_RETURN(const auto list, invocation.Call(v1::ListWebhooksRequest()));
    Table table({">WEBHOOK", "HOST", "FORMAT", "SUITE", ">DELIVERED", ">WAITING"});
    for (const v1::Webhook& webhook : list.webhooks()) {
      table.Add(
          {std::to_string(webhook.webhook()), webhook.url(), webhook.slack() ? "Slack" : "JSON",
           webhook.suite(), std::to_string(webhook.delivered()), std::to_string(webhook.waiting())},
          Split(webhook.last_error(), "\n"));
    }
    invocation.Print(list, list.webhooks().empty()
                               ? "No webhooks; `warpwatch webhook add URL` adds one.\n"
                               : table.Render(WantsColour(STDOUT_FILENO)));
    return 0;
  }
};

struct WebhookRemove {
  void Declare(Options& options) {
    options.Add("NUMBER", "", number, "The webhook's number");
    options.SetExamples("  warpwatch webhook remove 1");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    v1::RemoveWebhookRequest request;
    request.set_webhook(number);
    ASSIGN_OR_RETURN(const auto done, invocation.Call(request));
    invocation.Print(done, fmt::format("Webhook {} is removed.\n", number));
    return 0;
  }

  std::int64_t number = 0;
};

}  // namespace

std::vector<CliCommand> WebhookCommands(Options& parent) {
  Options group = parent.AddCommand("webhook", "Manage the webhooks that announce regressions");
  group.SetExamples("  warpwatch webhook add https://hooks.example.org/T0/B0/secret --slack");
  return {
      MakeCommand<WebhookAdd>(group.AddCommand("add", "Add a webhook")),
      MakeCommand<WebhookList>(group.AddCommand("list", "List webhooks and their delivery status")),
      MakeCommand<WebhookRemove>(group.AddCommand("remove", "Remove a webhook"))};
}

}  // namespace warpwatch
