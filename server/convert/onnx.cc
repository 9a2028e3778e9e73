#include "server/convert/onnx.h"

#include "core/model/model_graph.h"
#include "onnx/onnx.pb.h"
#include "proto/wire/columns.h"
#include "proto/wire/json.h"

namespace rbm::server {
namespace {

// Writes the core's operators into ONNX's own messages.
class OnnxGraph : public Graph {
 public:
  explicit OnnxGraph(onnx::GraphProto& graph) : graph_(graph) {}

  Value Input(const char* name, size_t width) override {
    Declare(*graph_.add_input(), name, width);
    return name;
  }

  void Output(const char* name, size_t width) override {
    Declare(*graph_.add_output(), name, width);
    graph_.mutable_node()->rbegin()->set_output(0, name);
  }

  Value Constant(std::string_view bytes, Type type, const std::vector<size_t>& shape) override {
    onnx::TensorProto& tensor = *graph_.add_initializer();
    tensor.set_name(fmt::format("c{}", graph_.initializer_size()));
    tensor.set_data_type(static_cast<int>(type));
    tensor.mutable_dims()->Add(shape.begin(), shape.end());
    tensor.set_raw_data(std::string(bytes));
    return tensor.name();
  }

  Value Apply(const char* operation, const std::vector<Value>& inputs, const char* attribute,
              int64_t setting) override {
    onnx::NodeProto& node = *graph_.add_node();
    node.set_op_type(operation);
    node.mutable_input()->Add(inputs.begin(), inputs.end());
    node.add_output(fmt::format("v{}", graph_.node_size()));
    if (attribute != nullptr) {
      onnx::AttributeProto& added = *node.add_attribute();
      added.set_name(attribute);
      added.set_type(onnx::AttributeProto::INT);
      added.set_i(setting);
    }
    return node.output(0);
  }

  Value ApplyAlong(const char* operation, const Value& input, const char* attribute,
                   const std::vector<int64_t>& axes) override {
    Value result = Apply(operation, {input}, nullptr, 0);
    onnx::AttributeProto& added = *graph_.mutable_node()->rbegin()->add_attribute();
    added.set_name(attribute);
    added.set_type(onnx::AttributeProto::INTS);
    added.mutable_ints()->Add(axes.begin(), axes.end());
    return result;
  }

 private:
  static void Declare(onnx::ValueInfoProto& value, const char* name, size_t width) {
    value.set_name(name);
    onnx::TypeProto::Tensor& type = *value.mutable_type()->mutable_tensor_type();
    type.set_elem_type(onnx::TensorProto::FLOAT);
    type.mutable_shape()->add_dim()->set_dim_param("rows");
    type.mutable_shape()->add_dim()->set_dim_value(width);
  }

  onnx::GraphProto& graph_;
};

}  // namespace

std::string ToOnnx(const Model& model, const std::string& name) {
  onnx::ModelProto file;
  file.set_ir_version(7);
  file.add_opset_import()->set_version(13);
  file.set_producer_name("rbm");
  file.set_producer_version(RBM_VERSION);
  const auto describe = [&](const char* key, const nlohmann::ordered_json& value) {
    onnx::StringStringEntryProto& entry = *file.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value.dump());
  };
  describe("columns", wire::ToJson(wire::ToMessage(model.columns)));
  if (!model.labels().empty()) describe("labels", model.labels());
  file.mutable_graph()->set_name(name);
  OnnxGraph graph(*file.mutable_graph());
  WriteGraph(model, graph);
  return file.SerializeAsString();
}

}  // namespace rbm::server
