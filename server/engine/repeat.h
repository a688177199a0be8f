#ifndef SPOOL_SERVER_ENGINE_REPEAT_H_
#define SPOOL_SERVER_ENGINE_REPEAT_H_

#include <memory>

#include "server/engine/observer.h"
#include "server/engine/pool.h"
#include "server/engine/records.h"

namespace spool::server {

// Tells `observer` about a stored batch as if it had submitted it: the acceptance at once, and then
// each outcome once, whether it was stored long ago or is still to come.
void AnswerAgain(const std::shared_ptr<Pool>& pool, const BatchHeader& batch,
                 const std::shared_ptr<SubmissionObserver>& observer);

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_REPEAT_H_
