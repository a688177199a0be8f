#ifndef SPOOL_SERVER_PLUGINS_SHARED_OBJECT_H_
#define SPOOL_SERVER_PLUGINS_SHARED_OBJECT_H_

#include "absl/status/statusor.h"
#include "server/plugins/image_file.h"

namespace spool::server {

// Links an image, which has these contents, into the process, and returns its handle for dlsym.
//
// It is never unloaded: its threads, thread-locals and exit handlers may outlive any moment at
// which that would seem safe.
absl::StatusOr<void*> OpenImage(int image, const ImageContents& contents);

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_SHARED_OBJECT_H_
