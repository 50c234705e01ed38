# A Secret named tagreplay holds TAGREPLAY_TOKEN, and TAGREPLAY_SASL_PASSWORD if one is needed.
apiVersion: v1
kind: ConfigMap
metadata:
  name: tagreplay
data:
  TAGREPLAY_ALLOW_HOSTS: tagreplay-workers  # add every name by which the API is called
  TAGREPLAY_BROKER: kafka:9092
  TAGREPLAY_PARTITIONS: "4"
