{
  global: ingot_cuda_module;
  local: *;
};
