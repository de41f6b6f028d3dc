#pragma once

namespace evalbisect {

// The body of `evalbisect supervise`: runs one command and sees to it that nothing of it is left.
//
// It talks JSON Lines over its standard streams, so that any transport can carry them:
//   input   {"spec": ProcessSpec, "secrets": [...]}, then any number of {"ask": "listener"}
//   output  {"event": "refused" | "unstartable", "reason"}, {"event": "exited", "code", "signal"},
//           {"event": "listener", "owner": "none" | "ours" | "foreign"}, {"event": "survivors", "pids"}
//   error   the command's own output, redacted
//
// It is a subreaper in a session of its own, so workers stay its descendants whatever they do. When its input
// closes, which is also what the death of its parent looks like, it sends each TERM and then KILL.
int supervise();

}  // namespace evalbisect
