// Changing files so that a kill, a power cut or a full disk never leaves half of one under its final name.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "formats/files.h"

namespace runnel {

// Makes the writers of one path take turns, across threads and processes. Temporary names can then be fixed, so
// each save clears away what a killed one left behind. Creates the directories above the path.
class WriteLock {
 public:
  explicit WriteLock(const std::string& path);
  ~WriteLock();

 private:
  std::string path_;
  std::unique_ptr<OpenFile> file_;
};

// A name whose file or directory is removed at both ends of this object's life.
class TemporaryPath {
 public:
  explicit TemporaryPath(std::string path);
  TemporaryPath(const TemporaryPath&) = delete;
  TemporaryPath& operator=(const TemporaryPath&) = delete;
  ~TemporaryPath();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// Each of these is on the disk when it returns. Hold a WriteLock that covers the target.
void make_directories(const std::string& path);
void replace_file(const std::string& path, std::string_view contents);
// Gives `target` the contents of `source`, without a copy if the file system has hard links.
void replace_with_link(const std::string& source, const std::string& target);
// Links everything in or below `source` to the same place under `target`.
void link_tree(const std::string& source, const std::string& target);
// Puts `source` in the place of the directory `target`, whose old contents end up under `source`.
void exchange_directories(const std::string& source, const std::string& target);

// Removes a file or an empty directory, if it can.
void discard(const std::string& path);

// Locks and replaces a file, or just writes to a device or a pipe.
void write_file(const std::string& path, std::string_view contents);

}  // namespace runnel
