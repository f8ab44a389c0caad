"""Serves librdkafka's mock of a Kafka broker on loopback, which needs no Java, until it is killed.

Its arguments are a topic and its count of partitions. It prints its address.
"""

import ctypes
import signal
import sys

PRODUCER = 0

kafka = ctypes.CDLL("librdkafka.so.1")
kafka.rd_kafka_new.restype = kafka.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
kafka.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
owner = ctypes.c_void_p(kafka.rd_kafka_new(PRODUCER, None, None, ctypes.c_size_t(0)))
cluster = ctypes.c_void_p(kafka.rd_kafka_mock_cluster_new(owner, 1))
kafka.rd_kafka_mock_topic_create(cluster, sys.argv[1].encode(), int(sys.argv[2]), 1)
print(kafka.rd_kafka_mock_cluster_bootstraps(cluster).decode(), flush=True)
signal.pause()
