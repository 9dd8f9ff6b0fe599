# Serves one export from this folder:  MODEL=flowers docker compose up
services:
  serving:
    image: tensorflow/serving
    ports:  # TF Serving has no authentication, so only this machine may connect.
      - "127.0.0.1:8500:8500"
      - "127.0.0.1:8501:8501"
    volumes:
      - "./${MODEL:?Set MODEL to the name of a folder here}:/models/${MODEL}:ro"
    command:
      - "--model_config_file=/models/${MODEL}/models.config"
      - "--enable_batching"
      - "--batching_parameters_file=/models/${MODEL}/batching.config"
