# Serves one export from this folder:  MODEL=flowers docker compose up
# If it was exported with --name, also set SERVED_AS to that name.
services:
  serving:
    image: tensorflow/serving
    ports:  # TF Serving has no authentication, so only this machine may connect.
      - "127.0.0.1:8500:8500"
      - "127.0.0.1:8501:8501"
    volumes:
      - "./${MODEL:?Set MODEL to the name of a folder here}:/models/${SERVED_AS:-${MODEL}}:ro"
    command:  # Batching stays off: it would let one client's bad file fail other clients' requests.
      - "--model_config_file=/models/${SERVED_AS:-${MODEL}}/models.config"
