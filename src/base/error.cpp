#include "base/error.h"

#include <cerrno>
#include <system_error>

namespace evalbisect {

void throw_errno(const std::string& what) { throw std::system_error(errno, std::generic_category(), what); }

}  // namespace evalbisect
