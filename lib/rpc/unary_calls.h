// The API's unary RPCs. Connection has a typed Call for each row.
#pragma once

#include "warpwatch/v1/admin_service.pb.h"
#include "warpwatch/v1/blob_service.pb.h"
#include "warpwatch/v1/farm_service.pb.h"
#include "warpwatch/v1/history_service.pb.h"
#include "warpwatch/v1/investigation_service.pb.h"
#include "warpwatch/v1/sweep_service.pb.h"
#include "warpwatch/v1/worker_service.pb.h"

// Applies ROW(service, method) to each RPC.
#define WARPWATCH_UNARY_CALLS(ROW)              \
  ROW(AdminService, GetCaller)                  \
  ROW(AdminService, CreateTicket)               \
  ROW(AdminService, CreateToken)                \
  ROW(AdminService, ListTokens)                 \
  ROW(AdminService, RevokeToken)                \
  ROW(AdminService, ListAudit)                  \
  ROW(AdminService, AddWebhook)                 \
  ROW(AdminService, ListWebhooks)               \
  ROW(AdminService, RemoveWebhook)              \
  ROW(AdminService, OrderWorkers)               \
  ROW(AdminService, GetDiskUse)                 \
  ROW(AdminService, CollectGarbage)             \
  ROW(BlobService, FindMissingBlobs)            \
  ROW(BlobService, UploadBlobs)                 \
  ROW(BlobService, JoinBlobs)                   \
  ROW(FarmService, SubmitJob)                   \
  ROW(FarmService, GetJob)                      \
  ROW(FarmService, GetReport)                   \
  ROW(FarmService, ListJobs)                    \
  ROW(FarmService, CancelJob)                   \
  ROW(FarmService, DeleteJob)                   \
  ROW(FarmService, ReadLog)                     \
  ROW(FarmService, ListWorkers)                 \
  ROW(HistoryService, ImportResults)            \
  ROW(HistoryService, GetHistory)               \
  ROW(HistoryService, CompareHistory)           \
  ROW(HistoryService, ListRegressions)          \
  ROW(HistoryService, TriageRegression)         \
  ROW(InvestigationService, StartInvestigation) \
  ROW(InvestigationService, GetInvestigation)   \
  ROW(SweepService, AddSweep)                   \
  ROW(SweepService, ListSweeps)                 \
  ROW(SweepService, ChangeSweep)                \
  ROW(SweepService, GetNight)                   \
  ROW(WorkerService, RegisterWorker)            \
  ROW(WorkerService, Heartbeat)                 \
  ROW(WorkerService, ClaimTask)                 \
  ROW(WorkerService, AppendLog)                 \
  ROW(WorkerService, FinishTask)
