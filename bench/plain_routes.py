"""What one would write by hand, around a fitted scikit-learn model."""

import io
import json

import joblib
import numpy as np
import pandas as pd
from fastapi import FastAPI, Request, Response

app, model = FastAPI(), joblib.load("model.joblib")
weights, bias, names = model.coef_[0], float(model.intercept_[0]), [f"x{j}" for j in range(model.n_features_in_)]


@app.post("/row")
async def one_row(row: dict[str, float]):
    return {"probability": float(1 / (1 + np.exp(-np.dot([row[name] for name in names], weights) - bias)))}


@app.post("/json")
async def many_rows(request: Request):
    chances = model.predict_proba(pd.DataFrame(await request.json())[names].to_numpy())
    reply = {"predictions": chances.argmax(axis=1).tolist(), "probabilities": chances.tolist()}
    return Response(json.dumps(reply), media_type="application/json")


@app.post("/csv")
async def a_file(request: Request):
    chances = model.predict_proba(pd.read_csv(io.BytesIO(await request.body()))[names].to_numpy())
    reply = pd.DataFrame({"prediction": chances.argmax(axis=1), "no": chances[:, 0], "yes": chances[:, 1]})
    return Response(reply.to_csv(index=False), media_type="text/csv")
