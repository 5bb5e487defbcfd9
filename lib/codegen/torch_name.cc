#include "lib/codegen/torch_name.h"

#include <re2/re2.h>

namespace warpwatch {

std::string WithTorchOperationFirst(const std::string& name) {
  // Captures the template, its leading numbers, and its other arguments.
  static const LazyRE2 kGeneric = {
      R"(at::native::(\w*(?:elementwise|reduce|tensor_apply)\w*_kernel\w*)<((?:\d+, )*)(.*)>)"};
  // An operation is a functor, or the function in which a lambda was written.
  static const LazyRE2 kOperation = {
      R"(\b(\w*(?:Functor|_functor|_transform|Ops?\b)\w*|\w+\(at::TensorIterator|\w+_cuda\w*|\w+_kernel\w*))"};
  static const LazyRE2 kWrapper = {
      R"(gpu_kernel\w*|[AB]UnaryFunctor|BinaryFunctor|ReduceOp|\w+_(null|un)ary_kernel|)"
      R"(distribution_\w+)"};
  // The type is a functor's first argument, or a lambda's.
  static const LazyRE2 kType = {
      R"((?:^<|lambda\()(?:c10::)?(complex<\w+>|float|double|Half|BFloat16|bool|)"
      R"((?:(?:un)?signed )?(?:int|long|short|char))[,)>])"};
  // In a foreach operation, a generic functor is followed by the operation that it applies.
  static const LazyRE2 kForeach = {
      R"(at::native::multi_tensor_apply_kernel<.*::(\w+Op\w*Functor)<[^>]*>, (?:\w+::)*(\w+<[^>]*>).*)"};
  if (std::string functor, operation; RE2::FullMatch(name, *kForeach, &functor, &operation))
    return operation + " in multi_tensor_apply_kernel<" + functor + ">";
  std::string kernel, numbers, arguments;
  if (!RE2::FullMatch(name, *kGeneric, &kernel, &numbers, &arguments)) return name;
  re2::StringPiece rest(arguments);
  for (std::string operation; RE2::FindAndConsume(&rest, *kOperation, &operation);) {
    operation = operation.substr(0, operation.find('('));
    if (RE2::FullMatch(operation, *kWrapper)) continue;
    if (std::string type; RE2::PartialMatch(rest, *kType, &type)) operation += "<" + type + ">";
    if (!numbers.empty()) kernel += "<" + numbers.substr(0, numbers.rfind(',')) + ">";
    return operation.append(" in ").append(kernel);
  }
  return name;
}

}  // namespace warpwatch
