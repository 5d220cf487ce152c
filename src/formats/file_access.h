// Which files a session's ops may touch.
#pragma once

#include <optional>
#include <string>

namespace runnel {

class FileAccess {
 public:
  // Allows whatever the process may do.
  FileAccess() = default;
  // Given a folder, allows only the reading of regular files inside it; an empty name allows nothing.
  explicit FileAccess(const std::optional<std::string>& folder);

  // Both fail with PERMISSION_DENIED, whether or not the file exists.
  void check_read(const std::string& path) const;
  void check_write(const std::string& path) const;

 private:
  bool is_linked_part_of_model(const std::string& path, const std::string& target) const;
  [[noreturn]] void refuse(const std::string& attempt) const;

  std::optional<std::string> folder_;  // resolved
  std::string model_home_;             // where the folder's saved_model.pb really is, if that is elsewhere
};

}  // namespace runnel
