/* A release that adds functions adds a version for them. None is ever removed or moved. */
INGOT_1.0 {
  global:
    ingot_context_create;
    ingot_context_free;
    ingot_context_read_output;
    ingot_context_reset_state;
    ingot_context_run;
    ingot_error_code;
    ingot_error_free;
    ingot_error_message;
    ingot_model_free;
    ingot_model_input;
    ingot_model_input_count;
    ingot_model_load;
    ingot_model_load_memory;
    ingot_model_note;
    ingot_model_output;
    ingot_model_output_count;
    ingot_model_state;
    ingot_model_state_count;
    ingot_model_target;
    ingot_tensor_from_dlpack;
    ingot_tensor_to_dlpack;
    ingot_trainer_accumulate;
    ingot_trainer_create;
    ingot_trainer_evaluate;
    ingot_trainer_free;
    ingot_trainer_predict;
    ingot_trainer_restore;
    ingot_trainer_save_checkpoint;
    ingot_trainer_save_weights;
    ingot_trainer_set;
    ingot_trainer_set_ignored_label;
    ingot_trainer_set_seed;
    ingot_trainer_step;
    ingot_trainer_steps;
    ingot_type_name;
    ingot_type_size;
    ingot_version;
  local: *;
};

INGOT_1.1 {
  global:
    ingot_context_set_interrupt_callback;
    ingot_context_set_run_number;
    ingot_context_set_seed;
    ingot_model_concurrency;
    ingot_trainer_set_interrupt_callback;
} INGOT_1.0;

INGOT_1.2 {
  global:
    ingot_job_load;
    ingot_job_load_memory;
    ingot_model_devices;
    ingot_model_note_subject;
    ingot_model_process_id;
    ingot_model_rank;
    ingot_set_spelling;
} INGOT_1.1;

INGOT_1.3 {
  global:
    ingot_context_call;
    ingot_context_wait;
    ingot_result_use_on;
} INGOT_1.2;

INGOT_1.4 {
  global:
    ingot_cancellation_create;
    ingot_cancellation_free;
    ingot_cancellation_is_requested;
    ingot_cancellation_request;
    ingot_context_set_cancellation;
    ingot_context_set_timeout;
    ingot_dlpack_make_dense;
    ingot_host_target;
    ingot_model_bundle_size;
    ingot_model_labels;
    ingot_model_metadata;
    ingot_model_read_bundle;
} INGOT_1.3;

INGOT_1.5 {
  global:
    ingot_context_copy_state;
    ingot_context_truncate_state;
    ingot_generator_close;
    ingot_generator_context;
    ingot_generator_create;
    ingot_generator_free;
    ingot_generator_poll;
    ingot_generator_statistics;
    ingot_generator_submit;
    ingot_generator_vocabulary;
    ingot_model_file;
    ingot_model_generates;
    ingot_model_has_independent_samples;
    ingot_request_cached_tokens;
    ingot_request_cancel;
    ingot_request_free;
    ingot_request_read;
    ingot_request_wait;
} INGOT_1.4;
