{
  global: ingot_grpc_module;
  local: *;
};
