#pragma once

namespace evalbisect {

// The body of `evalbisect supervise`: holds ports and GPUs for one command, runs it, and sees to it that
// nothing of it is left.
//
// It talks JSON Lines over its standard streams, so that any transport can carry them:
//   input   {"protocol", "secrets", "cwd", "lost_after"}, then any number of {"ask": NAME, ...}
//   output  {"event": "reply", "value" | "error"} for each question but "start" and "beat";
//           {"event": "refused" | "unstartable" | "warning", "reason"}, {"event": "beat"},
//           {"event": "exited", "code", "signal", "logged"}
//   error   the command's own output, redacted
//
// It is a subreaper in a session of its own, so workers stay its descendants whatever they do. When its input
// closes, which is also what the death of its parent looks like, or is silent for `lost_after` seconds, it
// sends each TERM and then KILL, removes the container, and waits for the GPUs' memory before it unlocks
// them.
int supervise();

}  // namespace evalbisect
