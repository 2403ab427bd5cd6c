#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <flowrun/artifacts/file.hpp>
#include <flowrun/artifacts/values.hpp>
#include <flowrun/support/text.hpp>

// What a step can add to its run's report and web page. Each is an ordinary artifact: give it to
// `Task::keep` or return it, and its name becomes its heading. One whose parts do not fit together
// throws when it is stored.

namespace flowrun::report {

/// GitHub's dialect. HTML in it is shown as text.
struct Markdown {
  static constexpr auto artifact_type = "report-markdown";

  std::string text{};

  std::string preview() const { return one_line(text, 80); }
  void serialize(auto& archive) { archive(CEREAL_NVP(text)); }
};

/// Each row has a cell for each column.
struct Table {
  static constexpr auto artifact_type = "report-table";

  std::vector<std::string> columns{};
  std::vector<std::vector<Scalar>> rows{};

  std::string preview() const { return "a table of " + counted(rows.size(), "row"); }
  void serialize(auto& archive) {
    for (const std::vector<Scalar>& row : rows) {
      if (row.size() == columns.size()) continue;
      throw Error("a table of " + counted(columns.size(), "column") + " has a row of " +
                  counted(row.size(), "cell"));
    }
    archive(CEREAL_NVP(columns), CEREAL_NVP(rows));
  }
};

/// A PNG, JPEG, GIF, WebP or SVG file.
struct Image {
  static constexpr auto artifact_type = "report-image";

  File file{};
  std::string caption{};

  std::string preview() const { return one_line(caption.empty() ? file.name() : caption, 80); }
  void serialize(auto& archive) { archive(CEREAL_NVP(file), CEREAL_NVP(caption)); }
};

/// An image that needs no encoder.
struct Bitmap {
  static constexpr auto artifact_type = "report-bitmap";

  std::size_t width = 0;
  std::size_t height = 0;
  /// Row by row from the top, each pixel one byte of grey or three of red, green and blue.
  std::vector<std::uint8_t> pixels{};
  std::string caption{};

  std::string preview() const {
    return std::to_string(width) + "x" + std::to_string(height) + " pixels";
  }
  void serialize(auto& archive) {
    if (pixels.size() != width * height && pixels.size() != 3 * width * height) {
      throw Error("a bitmap of " + preview() + " needs one or three bytes for each, but has " +
                  counted(pixels.size(), "byte"));
    }
    archive(CEREAL_NVP(width), CEREAL_NVP(height), CEREAL_NVP(pixels), CEREAL_NVP(caption));
  }
};

struct Series {
  std::string name{};
  /// If empty, the points count from 0.
  std::vector<double> x{};
  std::vector<double> y{};
  /// Off for a scatter plot.
  bool line = true;

  void serialize(auto& archive) {
    if (!x.empty() && x.size() != y.size()) {
      throw Error("the series '" + name + "' has " + counted(x.size(), "x value") + " and " +
                  counted(y.size(), "y value"));
    }
    archive(CEREAL_NVP(name), CEREAL_NVP(x), CEREAL_NVP(y), CEREAL_NVP(line));
  }
};

struct Chart {
  static constexpr auto artifact_type = "report-chart";

  std::string x_label{};
  std::string y_label{};
  std::vector<Series> series{};

  std::string preview() const { return "a chart of " + std::to_string(series.size()) + " series"; }
  void serialize(auto& archive) {
    archive(CEREAL_NVP(x_label), CEREAL_NVP(y_label), CEREAL_NVP(series));
  }
};

/// One bar for each label.
struct BarChart {
  static constexpr auto artifact_type = "report-bar-chart";

  std::vector<std::string> labels{};
  std::vector<double> values{};
  /// Follows each value, such as "%".
  std::string unit{};

  std::string preview() const { return "a chart of " + counted(values.size(), "bar"); }
  void serialize(auto& archive) {
    if (labels.size() != values.size()) {
      throw Error("a bar chart has " + counted(labels.size(), "label") + " and " +
                  counted(values.size(), "value"));
    }
    archive(CEREAL_NVP(labels), CEREAL_NVP(values), CEREAL_NVP(unit));
  }
};

struct ConfusionMatrix {
  static constexpr auto artifact_type = "report-confusion-matrix";

  std::vector<std::string> classes{};
  /// `counts[actual][predicted]`.
  std::vector<std::vector<std::int64_t>> counts{};

  std::string preview() const {
    return "a matrix of " + std::to_string(counts.size()) + " classes";
  }
  void serialize(auto& archive) {
    bool is_square = counts.size() == classes.size();
    for (const auto& row : counts) is_square = is_square && row.size() == classes.size();
    if (!is_square) throw Error("a confusion matrix needs a row and a column for each class");
    archive(CEREAL_NVP(classes), CEREAL_NVP(counts));
  }
};

}  // namespace flowrun::report
