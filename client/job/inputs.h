// The files that a job needs from the user's disk.
#pragma once

#include <list>

#include <vector>
#include "lib/rpc/connection.h"
#include "lib/suite/local_suite.h"
#include "warpwatch/v1/job.pb.h"

namespace warpwatch {

class JobInputs {
 public:
  // Reads everything, so that the user's mistakes show before a farm is involved. One revision
  // alone is compared with the working tree.
  static absl::StatusOr<JobInputs> Gather(fs::path path, SuiteOptions options, Strings revisions);

  // For a suite that is loaded already, as it is in the working tree.
  static absl::StatusOr<JobInputs> Of(LocalSuite suite);

  const LocalSuite& suite() const { return suite_; }
  // A request in which the suite, the snapshots and the data are filled in.
  const v1::JobRequest& request() const { return request_; }

  absl::Status Upload(const Connection& farm) const;

 private:
  // The files of each distinct list of data paths.
  using DataSets = std::map<Strings, FileMap>;

  // Finds the files and checks them against the limits, but does not read them.
  static absl::StatusOr<DataSets> ListData(const LocalSuite& suite);

  // These two return the tree's digest.
  absl::StatusOr<std::string> Add(const FileMap& files);
  absl::StatusOr<std::string> AddSnapshot(const FileMap& files);
  absl::Status AddData(const DataSets& data);

  LocalSuite suite_;
  v1::JobRequest request_;
  std::vector<std::pair<v1::Tree, FileMap>> trees_;
  std::list<ScratchFolder> checkouts_;
};

}  // namespace warpwatch
