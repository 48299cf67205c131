from .distillation import distil as distil
from .estimator import TitleClassifier as TitleClassifier
from .evaluation import evaluate as evaluate
from .model import load_model as load_model
from .prediction import predict as predict
from .table_prediction import predict_file as predict_file
from .training import train as train
