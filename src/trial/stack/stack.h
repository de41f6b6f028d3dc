#pragma once

#include <list>
#include <string>

#include "check/request_loop.h"
#include "recipe/plan/plan.h"
#include "trial/deployment.h"
#include "trial/fault.h"
#include "trial/stack/log_scanner.h"

namespace evalbisect {

// The running processes of one launch. Destroying it begins to stop them all; the deployment waits for that.
class Stack : public ServerWatch {
 public:
  // Starts nothing yet. Each process will log to NAME.log in `logs`.
  Stack(const Experiment& experiment, Plan plan, Deployment& deployment, std::string source, fs::path logs);
  ~Stack() override;

  const Plan& plan() const { return plan_; }
  const Engine& engine() const { return engine_; }

  void start(int turn);
  bool listens(const PlannedProcess& process);

  // For a sentence: "decode-1 on node3".
  std::string describe(const PlannedProcess& process) const { return deployment_.describe(process); }

  // The worker whose address an error gives; else the role that it speaks of; else nothing.
  std::string named_in(const std::string& error) const;

  // A request to one process, with the API key. Throws Interrupted.
  HttpRequest request(const PlannedProcess& process, const std::string& path, double timeout = 10) const;

  std::vector<int> fds() const override;
  void check() override;  // Throws a Fault if a process has ended: startup_failed, or crashed once serving.
  std::string progress() override;

  // Throws a Fault if someone else's process answers on one of the HTTP ports.
  void verify_listeners();
  void mark_serving();  // Throws a Fault if a server has fallen back to the CPU.

  // Completes a fault that the client saw with the process that the logs blame. It becomes a crash if a
  // process turns out to have died.
  Fault explain(Outcome outcome, const std::string& reason, const std::string& suspect = "");

  // Moves the growing logs to another folder, and leaves a copy of what they hold so far.
  void move_logs(const fs::path& logs);

 private:
  struct Member {
    Member(const PlannedProcess& planned, Supervised& started, const LogRules& rules,
           const fs::path& log_path);
    void read_log(double seconds = 1e9);  // What has been written so far.

    const PlannedProcess& plan;
    Supervised& process;
    Fd log;
    LogScanner scanner;
    int64_t log_bytes_read = 0;
  };

  Fault fault_of(Member& member, Outcome outcome, const std::string& what);
  Fault fault_of_ending(Member& member);
  Member* first_ended();
  int blame_score(const Member& member, const std::string& suspect) const;

  Plan plan_;
  Deployment& deployment_;
  const Engine& engine_;
  const Pins& pins_;
  std::string source_;  // The checkout, if any.
  Strings headers_;
  fs::path logs_;
  std::list<Member> members_;
  bool serving_ = false;
  double longest_silent_work_;
  double next_log_read_ = 0;
  std::optional<double> fatal_since_;
  std::map<std::string, double> progress_seen_;
};

}  // namespace evalbisect
