from .classifier import TagClassifier as TagClassifier
from .model import load_model as load_model
from .prediction import predict as predict
from .prediction import write_predictions as write_predictions
from .training import train as train
