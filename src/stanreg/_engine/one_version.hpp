// CmdStan compiles a model 16 times: with and without constants, Jacobians and gradients, and for two
// kinds of vector. Its sampler and its optimiser each need one, so every call goes to one of those two.
template <bool jacobian, typename Model, typename Point>
auto one_version(const Model& model, const Point& point, std::ostream* messages) {
  auto with_gradient = [&] {
    Eigen::Matrix<stan::math::var, -1, 1> reals(point.size());
    Eigen::Matrix<int, -1, 1> integers;
    std::copy_n(point.data(), point.size(), reals.data());
    return model.template log_prob_impl<true, jacobian>(reals, integers, messages);
  };
  if constexpr (stan::is_var<stan::value_type_t<Point>>::value) {
    return with_gradient();
  } else {
    stan::math::nested_rev_autodiff freed_at_once;
    return with_gradient().val();
  }
}
