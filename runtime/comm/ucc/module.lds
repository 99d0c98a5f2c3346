{
  global: ingot_ucc_module;
  local: *;
};
